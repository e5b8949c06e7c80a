"""Correct targets pass, however they differ from their references."""

from support import Test, correct, run, settings


class NoFalseAlarm(Test):
    def test_every_correct_target(self):
        plugin = settings.plugins / "libcorrect.so"
        report = self.report(0, "check", plugin, "--cases", "400")
        self.assertCountEqual(
            [target["name"] for target in report["targets"]], run("list", plugin).stdout.split()
        )
        self.assertEqual({target["cases"] for target in report["targets"]}, {400})

    def test_a_mistyped_argument_that_is_handled_is_no_warning(self):
        self.assertEqual(self.check(0, correct("bit_cast"), "--cases", "1000")["warnings"], [])

    def test_values_scaled_to_the_edge_of_fp8_are_judged(self):
        record = self.check(0, correct("e4m3"), "--cases", "300")
        self.assertEqual((record["discarded"], record["warnings"]), ({}, []))

    def test_a_refusal_is_counted_and_steered_around(self):
        record = self.check(0, correct("contiguous_only"), "--cases", "300")
        self.assertLessEqual(
            {"x permuted", "x expanded", "an empty input"}, set(record["declined"])
        )
        self.assertNotIn("x offset", record["declined"])
        self.assertEqual(record["discarded"], {})

    def test_strict_makes_a_refusal_a_finding(self):
        record = self.check(1, correct("contiguous_only"), "--cases", "60", "--strict")
        self.assertEqual({finding["kind"] for finding in record["findings"]}, {"rejected"})
