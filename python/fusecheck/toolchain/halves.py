"""Divides a CUDA source into its device code and its host code, each line staying where it is.

nvcc takes a minute over PyTorch's headers and cannot precompile them, and kernels seldom need them.
This knows only the plain top level of a file. Where it is wrong, a half does not compile or link.
"""

import re
from collections.abc import Iterator

_COMMENT_OR_TEXT = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL
)
_MARK = re.compile(r"^[ \t]*#(?:[^\n]*\\\n)*[^\n]*|[{};]", re.MULTILINE)
_SCOPE = re.compile(r'\s*(?:(?:inline\s+)?namespace[\s\w:]*|extern\s*"[^"]*"\s*)\{')
_OF_PYTORCH = re.compile(r"\b(?:torch|at|c10|py|pybind11)\s*::|namespace\s+(?:torch|at|c10|py)\b")
_OF_DEVICE = re.compile(
    r"\b(?:__device__|__constant__|__shared__|nvcuda|wmma|cooperative_groups|cg|cub)\b"
)
_HEADER_OF_PYTORCH = re.compile(r'#\s*include\s*[<"](?:torch/|ATen/|c10/|pybind11/|THC/)')
_HEADER_OF_DEVICE = re.compile(
    r'#\s*include\s*[<"](?:cub/|cuda/|mma\.h|cooperative_groups|cuda_pipeline)'
)
_LAUNCH = re.compile(r"((?:\w+\s*::\s*)*\w+\s*(?:<[^;{}()]*?>)?)\s*<<<(.*?)>>>(\s*)\(", re.DOTALL)


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def _parts(code: str) -> Iterator[tuple[str, str]]:
    """Each directive, declaration and brace of a namespace, with its sort. Nothing is left out."""
    masked = _COMMENT_OR_TEXT.sub(lambda found: f'"{_blank(found[0][2:])}"', code)
    start = depth = 0
    for mark in _MARK.finditer(masked):
        text, end, sort = masked[start : mark.end()], mark.end(), None
        if mark[0] == "{":
            sort = "scope" if depth == 0 and _SCOPE.fullmatch(text) else None
            depth += sort is None
        elif mark[0] == "}" and depth == 0:
            sort = "scope"
        elif mark[0] == "}":
            depth -= 1
            is_function = re.match(r"[^{]*\)[\s\w]*\{", text) is not None
            sort = "function" if depth == 0 and is_function else None
        elif mark[0] == ";":
            sort = "declaration" if depth == 0 else None
        elif not masked[start : mark.start()].strip():
            sort = "directive"
        if sort is not None:
            yield sort, code[start:end]
            start = end
    yield "declaration", code[start:]


def _without_comments(source: str) -> str:
    return _COMMENT_OR_TEXT.sub(
        lambda found: _blank(found[0]) if found[0][0] == "/" else found[0], source
    )


def _halves_of(sort: str, text: str) -> tuple[str, str]:
    nothing = _blank(text)
    if sort == "directive":
        for_device = nothing if _HEADER_OF_PYTORCH.search(text) else text
        return for_device, nothing if _HEADER_OF_DEVICE.search(text) else text
    if sort == "scope":  # the two halves must find each other's names
        return (re.sub(r"\bnamespace(\s*)\{", r"inline namespace unnamed\1{", text),) * 2
    head, brace, body = text.partition("{")
    if "__global__" in head:
        head = re.sub(r"\b(?:static|inline)\b", "", head)
        return head + brace + body, head + f";{_blank(body)}" * bool(brace)
    if _OF_DEVICE.search(head):
        return text, text if "__host__" in head else nothing
    if _OF_PYTORCH.search(text) or (sort == "function" and "constexpr" not in head):
        return nothing, text
    return text, text


def divided(source: str) -> tuple[str, str]:
    """In the host's half, a launch is spelt as nvcc itself would pass it on."""
    halves = [_halves_of(*part) for part in _parts(_without_comments(source))]
    device, host = ("".join(half[i] for half in halves) for i in range(2))
    return device, _LAUNCH.sub(r"__cudaPushCallConfiguration(\2) ? (void)0 : \1\3(", host)


def kernel_names(device: str) -> set[str]:
    plain = re.sub(
        r"__(?:launch_bounds|cluster_dims|maxnreg)__\s*\([^{]*?\)\s*(?=[\w(])", "", device
    )
    return set(re.findall(r"__global__[^(;{]*?(\w+)\s*\(", plain))
