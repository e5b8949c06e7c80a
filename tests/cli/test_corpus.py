"""One stored case fails on its specimen, and passes on the correct kernel."""

import json

from support import Test, settings


class StoredCase(Test):
    def test_replay(self):
        stored = json.loads(settings.case.read_text())
        operation, _, bug = stored["target"].partition("/")
        if bug:
            findings = self.report(1, "replay", settings.case)["targets"][0]["findings"]
            self.assertIn(stored["finding"]["kind"], [finding["kind"] for finding in findings])
        record = self.report(0, "replay", settings.case, "--target", operation)["targets"][0]
        self.assertEqual(record["cases"], 1)
