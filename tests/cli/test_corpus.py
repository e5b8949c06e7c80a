"""One stored case fails on its specimen, and passes on the correct kernel."""

import json

from support import Test, settings

# A GPU hides the first, and may show the second as another kind.
HIDDEN = {"window_attention/divergent-barrier", "gated_linear/in-place-output"}
EMULATORS_KINDS = {"sync", "uninitialized", "bounds"}


class StoredCase(Test):
    def test_replay(self):
        stored = json.loads(settings.case.read_text())
        operation, _, bug = stored["target"].partition("/")
        misused, on_gpu = "misuse" in stored["case"], settings.device == "cuda"
        if bug and not (on_gpu and stored["target"] in HIDDEN):
            findings = self.report(1, "replay", settings.case, "--strict")["targets"][0]["findings"]
            if not (on_gpu and stored["finding"]["kind"] in EMULATORS_KINDS):
                self.assertIn(stored["finding"]["kind"], [finding["kind"] for finding in findings])
        record = self.report(0, "replay", settings.case, "--target", operation)["targets"][0]
        compared = record["cases"] + record["too_loose"].get("every result is zero", 0)
        self.assertEqual((compared, record["warnings"]), (0 if misused else 1, []))
