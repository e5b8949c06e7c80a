"""A case found on one device replays on the other, with the same input bits."""

from support import CORPUS, Test, faulty


class BothDevices(Test):
    def expect_same(self, case):
        records = [
            self.report(1, "replay", case, device=device)["targets"][0]
            for device in ("cuda", "emulator")
        ]
        self.assertRegex(records[0]["input_digest"], "^[0-9a-f]{16}$")
        self.assertEqual(records[0]["input_digest"], records[1]["input_digest"])
        self.assertEqual(records[0]["findings"][0]["kind"], records[1]["findings"][0]["kind"])
        return records[0]["input_digest"]

    def test_stored_cases(self):
        digests = [self.expect_same(case) for case in CORPUS.glob("rope/*.json")]
        self.assertGreater(len(set(digests)), 3)

    def test_a_baseline_from_each_holds_on_the_other(self):
        for first, second in (("cuda", "emulator"), ("emulator", "cuda")):
            options = [
                "check",
                "rope/zero-stride-grad",
                "--cases",
                "60",
                "--baseline",
                f"{first}.json",
            ]
            self.report(0, *options, "--corpus", "a" + first, "--update-baseline", device=first)
            report = self.report(0, *options, "--corpus", "b" + first, "--seed", "3", device=second)
            self.assertEqual(len(report["targets"][0]["waived"]), 1)

    def test_a_case_found_on_each(self):
        for device in ("cuda", "emulator"):
            report = self.report(
                1,
                "check",
                faulty("half_accumulation"),
                "--cases",
                "60",
                "--corpus",
                device,
                device=device,
            )
            self.expect_same(report["targets"][0]["findings"][0]["case_file"])
