"""A worker's script, which the driver runs: main.py LIBRARIES DEVICE FILE PAYLOAD.

With `engine` or `builtins` after the device, it only compiles that part of a wheel.
"""

import importlib.util
import os
import pickle
import sys
from pathlib import Path


def import_own_package(script: str, libraries: str) -> None:
    """Imports the package around a script, without putting either folder on the path."""
    here = Path(script).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("fusecheck", here.parent / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules["fusecheck"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["fusecheck"])
    from fusecheck.base import paths

    paths.libraries = Path(libraries)


def _compile(device: str, part: str) -> None:
    from fusecheck import UsageError
    from fusecheck.toolchain import first_use

    try:
        first_use.provide(f"_{device}.so")
        if part == "builtins":
            first_use.provide(first_use.BUILTINS)
    except UsageError as error:
        sys.exit(f"fusecheck: {error}")


def load_engine(device: str) -> None:
    """All that imports PyTorch must come after this, and so after the emulator's runtime."""
    from fusecheck import UsageError
    from fusecheck.base import paths
    from fusecheck.toolchain import engines

    os.environ.pop("PYTEST_CURRENT_TEST", None)
    os.environ.pop("TRITON_INTERPRET", None)  # Triton reads it as it is imported
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        if device == "emulator":
            paths.replace_cuda()
        engines.engine(device)
    except UsageError as error:
        sys.exit(str(error))


def _serve(device: str, file: str, payload_file: str) -> None:
    payload = pickle.loads(Path(payload_file).read_bytes()) if payload_file else None
    if payload is not None:
        sys.path[:] = payload.path
    load_engine(device)
    from fusecheck.targets import loading, transport
    from fusecheck.targets.answers import files
    from fusecheck.worker.answer_host import AnswerHost
    from fusecheck.worker.host import Host

    if payload is None and (entry := files.entry_at(file)) is not None:
        AnswerHost(device, entry).serve()
    Host(
        device, lambda: [transport.unpack(payload)] if payload else loading.targets_in(file)
    ).serve()


def main() -> None:
    libraries, device, *rest = sys.argv[1:]
    import_own_package(__file__, libraries)
    if len(rest) == 1:
        _compile(device, *rest)
    else:
        _serve(device, *rest)


if __name__ == "__main__":
    main()
