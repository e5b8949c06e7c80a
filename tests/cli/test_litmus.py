"""The emulator's order between threads is that of the PTX manual's memory model."""

import json
import subprocess

from support import Test, settings


class Litmus(Test):
    def test_each_racy_handover_is_reported_with_both_lines_and_no_ordered_one(self):
        command = [settings.program, "audit", "--device", "emulator", "--json", "report.json"]
        said = subprocess.run(
            [*command, settings.plugins / "litmus"], cwd=self.folder, capture_output=True, text=True
        ).stdout
        records = json.loads((self.folder / "report.json").read_text())["targets"]
        self.assertEqual(len(records), 138, said)
        for record in records:
            with self.subTest(record["name"]):
                if record["name"].startswith("ordered_"):
                    self.assertEqual(record["verdict"], "watched")
                    continue
                (finding,) = record["findings"]
                self.assertEqual(finding["kind"], "race")
                for line in ("source", "other"):
                    self.assertIn("litmus.cu:", finding["details"][line])
