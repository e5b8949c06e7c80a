"""Prints what the Python modules are built against: describe_build.py TORCH_ROOT NVCC EXTRAS."""

import importlib.util
import json
import runpy
import sys
import sysconfig
from pathlib import Path


def main() -> None:
    root = Path(sys.argv[1])
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit(f"{sys.executable} has no PyTorch")
    package = Path(spec.origin).parent
    library = "lib/libtorch_cpu.so"
    if (package / library).resolve() != (root / library).resolve():
        sys.exit(f"the PyTorch of {sys.executable} is not the one in {root}")
    headers = Path(sysconfig.get_path("include"))
    if not (headers / "Python.h").exists():
        sys.exit(f"{headers} has no Python.h; on Debian, install python3-dev")
    version = runpy.run_path(str(package / "version.py"))
    build = {
        "executable": sys.executable,
        "headers": str(headers),
        "python": sysconfig.get_python_version(),
        "torch": version["__version__"],
        "torch_cuda": version["cuda"],
        "nvcc": sys.argv[2],
        "extras": sys.argv[3],  # a folder of the packages that set-up installed
    }
    print(json.dumps(build, indent=2))


if __name__ == "__main__":
    main()
