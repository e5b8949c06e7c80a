"""Wrappers that change how a user's function is called.

`show --python` copies their source into its scripts, so they use nothing else of fusecheck.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch


def outputs_of(result: Any, nested: bool = False, strict: bool = True) -> list[torch.Tensor | None]:
    if isinstance(result, torch.Tensor):
        return [result]
    if isinstance(result, (tuple, list, dict)):
        parts = [result[key] for key in sorted(result)] if isinstance(result, dict) else result
        return [tensor for part in parts for tensor in outputs_of(part, True, strict)]
    if isinstance(result, (bool, int, float)):
        return [torch.tensor(result)]
    if result is None:
        return [None] if nested else []
    if nested and not strict:
        return []
    raise TypeError(f"a value of type {type(result).__name__}")


def outputs_together(reference: Callable[..., Any], count: int) -> Callable[..., Any]:
    """For a reference with one parameter for the kernel's outputs: a tuple if there are several."""

    def with_outputs(*args: Any, **kwargs: Any) -> Any:
        seen = args[count:]
        return reference(*args[:count], seen[0] if len(seen) == 1 else seen, **kwargs)

    return with_outputs


def observed(
    function: Callable[..., Any],
    observe: Callable[..., Any],
    order: list[str],
    wanted: dict[str, int],
    takes_one: bool,
) -> Callable[..., Any]:
    """`wanted` has the position of each parameter of `observe` that is named like an argument."""

    def with_observe(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        outputs = [result] if takes_one and result is not None else outputs_of(result)
        given = dict(zip(order, args, strict=False)) | kwargs
        return observe(*outputs, **{k: given[k] for k, at in wanted.items() if at >= len(outputs)})

    return with_observe


def filled(shape: Any, values: list[Any]) -> Any:
    """`shape` is the position of a value, or a kind and what it holds."""
    if isinstance(shape, int):
        return values[shape]
    kind, held = shape
    if kind == "dict":
        return {key: filled(part, values) for key, part in held.items()}
    if kind == "constant":
        return held
    if kind == "made":
        return held[0](filled(("dict", held[1]), values))
    if kind == "permuted":
        return values[held[0]].permute(held[1])
    return (list if kind == "list" else tuple)(filled(part, values) for part in held)


def regrouped(function: Callable[..., Any], shape: Any) -> Callable[..., Any]:
    """Takes the leaves of an example, and calls the function as the example does."""

    def from_leaves(*leaves: Any) -> Any:
        arguments = filled(shape, list(leaves))
        return function(**arguments) if isinstance(arguments, dict) else function(*arguments)

    return from_leaves


def build_module(make: Callable[..., Any], recipe: Any, given: dict[str, Any]) -> Any:
    positional, keywords = recipe
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return make(
            *(given[name] for name in positional),
            **{k: given[name] for k, name in keywords.items()},
        )


def through_module(
    make: Callable[..., Any],
    recipe: Any,
    order: list[str],
    parameters: dict[str, str],
    inputs: tuple[list[str], list[str]],
) -> Callable[..., Any]:
    """`parameters` says which argument each of the module's parameters is set to."""

    def call_module(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(order, args, strict=False)) | kwargs
        tensors = [value for value in given.values() if isinstance(value, torch.Tensor)]
        module = build_module(make, recipe, given).to(tensors[0].device)
        for name, own in list(module.named_parameters(remove_duplicate=False)):
            value = given.get(parameters.get(name, ""))
            if value is None:
                dtype = next((t.dtype for t in tensors if t.is_floating_point()), own.dtype)
                value = own.detach().to(dtype if own.is_floating_point() else own.dtype)
            elif value.shape != own.shape:  # the module keeps the size that it chose
                rest = own.detach().flatten()[value.numel() :].to(value.dtype)
                value = torch.cat([value.flatten()[: own.numel()], rest]).view(own.shape)
            path, _, leaf = name.rpartition(".")
            module.get_submodule(path)._parameters[leaf] = value.clone(
                memory_format=torch.contiguous_format
            )
        return module(
            *(given[name] for name in inputs[0]), **{name: given[name] for name in inputs[1]}
        )

    return call_module


def tensors_in(result: Any) -> list[torch.Tensor]:
    if isinstance(result, (tuple, list, dict)):
        parts = result.values() if isinstance(result, dict) else result
        return [tensor for part in parts for tensor in tensors_in(part)]
    return [result] if isinstance(result, torch.Tensor) else []


def has_known_dtype(tensor: torch.Tensor) -> bool:
    """Whether a signature can name it."""
    floats = "float16 bfloat16 float32 float64 float8_e4m3fn float8_e5m2"
    codes = "bool uint8 int8 int16 int32 int64 float8_e8m0fnu float4_e2m1fn_x2"
    return str(tensor.dtype).removeprefix("torch.") in f"{floats} {codes}".split()


def judged_in(result: Any) -> list[torch.Tensor]:
    """The GPU's tensors among the results of a recorded call, if a signature can name them."""
    return [tensor for tensor in tensors_in(result) if tensor.is_cuda and has_known_dtype(tensor)]


def as_recorded(
    function: Callable[..., Any], shape: Any, judged: Callable[[Any], list[torch.Tensor]]
) -> Callable[..., Any]:
    """Takes the leaves of a call, and returns those of its results that are judged."""

    def from_leaves(*leaves: Any) -> list[torch.Tensor]:
        args, kwargs = filled(shape, list(leaves))
        return judged(function(*args, **kwargs))

    return from_leaves


def in_modes(
    function: Callable[..., Any], autocast: torch.dtype | None, device: str, inference: bool
) -> Callable[..., Any]:
    def under_modes(*args: Any, **kwargs: Any) -> Any:
        casting = torch.autocast("cuda", autocast, autocast is not None, cache_enabled=False)
        with casting, torch.device(device), torch.inference_mode() if inference else nullcontext():
            return function(*args, **kwargs)

    return under_modes


def on_dense_copies(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """A script's reference where the target has none. Gradients pass through it negated."""

    def reference(*args: Any, **kwargs: Any) -> Any:
        given = tensors_in([args, kwargs])
        copies: dict[int, torch.Tensor] = {}

        def moved(tensor: torch.Tensor, device: str) -> torch.Tensor:
            dense = tensor.to(device, copy=True, memory_format=torch.contiguous_format)
            if dense.requires_grad:
                tensor = dense
                dense = dense.clone()
                tensor.register_hook(lambda grad: None if grad is None else -grad.contiguous())
            return dense

        def on_gpu(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return list(map(on_gpu, value)) if isinstance(value, list) else value
            wanted = value.is_floating_point() and any(tensor.requires_grad for tensor in given)
            leaf = value.detach().requires_grad_() if wanted and not value.requires_grad else value
            return copies.setdefault(id(value), moved(leaf, "cuda"))

        result = kernel(*map(on_gpu, args), **{key: on_gpu(v) for key, v in kwargs.items()})
        for tensor in given:
            if not tensor.requires_grad and 0 not in tensor.stride():
                tensor.copy_(copies[id(tensor)].detach())
        return [None if t is None else moved(t, "cpu") for t in outputs_of(result, strict=False)]

    return reference
