"""The selftest finds every specimen from scratch."""

from support import Test, run


class Specimens(Test):
    def test_selftest(self):
        report = self.report(0, "selftest", "--seed", "5", "--cases", "100", "--corpus", "found")
        verdicts = {target["name"]: target["verdict"] for target in report["targets"]}
        self.assertEqual(
            verdicts,
            {name: "fail" if "/" in name else "pass" for name in run("list").stdout.split()},
        )

    def test_selftest_fails_if_a_specimen_is_missed(self):
        self.report(1, "selftest", "--time", "0.000001", "--corpus", "found")
        self.assertIn("WRONG rope/zero-stride-grad was not found", self.result.stdout)
