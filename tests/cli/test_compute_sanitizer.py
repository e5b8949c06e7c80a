"""`replay --sanitize` sees the ends and the unwritten bytes of a case's allocations."""

import json
import shutil

from support import Test, settings

FAULTS = {
    "read_past_end/bounds": "memcheck",
    "write_past_end/bounds": "memcheck",
    "unwritten_global/uninitialized": "initcheck",
}


class Sanitize(Test):
    def test_faulty_twins_and_a_correct_one(self):
        if not shutil.which("compute-sanitizer"):
            self.skipTest("compute-sanitizer is not installed")
        plugin = settings.plugins / "libtwins.so"
        for name, tool in FAULTS.items():
            found = self.report(1, "check", f"{plugin}::{name}", "--first", device="emulator")
            case = found["targets"][0]["findings"][0]["case_file"]
            report = self.report(1, "replay", "--sanitize", case)
            self.assertIn(f"compute-sanitizer's {tool} reports", json.dumps(report), name)
        self.report(0, "replay", "--sanitize", case, "--target", f"{plugin}::unwritten_global")
