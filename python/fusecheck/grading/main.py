"""The script that the driver becomes for `grade`: main.py LIBRARIES DEVICE PLAN."""

import runpy
import sys
from pathlib import Path


def main() -> None:
    libraries, device, plan = sys.argv[1:]
    worker = runpy.run_path(str(Path(__file__).resolve().parents[1] / "worker/main.py"))
    worker["import_own_package"](__file__, libraries)
    from fusecheck.grading import head

    head.run(device, plan)


if __name__ == "__main__":
    main()
