"""Each kind of finding, on a target that has that fault alone."""

import json
from pathlib import Path

from support import Test, faulty, settings


class Findings(Test):
    def test_output(self):
        self.expect_finding(faulty("assumes_square"), "output", "≠", 2)

    def test_a_stride_that_is_not_read(self):
        finding = self.only(self.check(1, faulty("ignores_strides"), "--cases", "150")["findings"])
        self.assertIn("output", [symptom["kind"] for symptom in finding["symptoms"]])
        self.assertEqual((finding["needs"], finding["level"]), (["x is not contiguous"], "unusual"))
        self.assertRegex(finding["promise"], r"^x\[.*\]: contiguous$")
        self.assertLessEqual(finding["elements"], 4)

    def test_a_small_gradient_error(self):
        self.expect_finding(faulty("small_gradient_error"), "gradient", "^$", 1, "--cases", "40")

    def test_a_missing_gradient(self):
        record = self.expect_finding(faulty("no_gradient"), "gradient", "^$", 1, "--cases", "40")
        self.assertEqual(record["findings"][0]["summary"], "gradient of w is missing")

    def test_accumulation_in_half_precision(self):
        record = self.check(1, faulty("half_accumulation"), "--cases", "60")
        self.assertEqual({finding["kind"] for finding in record["findings"]}, {"output"})

    def test_metadata(self):
        self.expect_finding(faulty("wrong_dtype"), "metadata", "^$", 1)
        record = self.expect_finding(faulty("returns_input"), "metadata", "^$", 1)
        self.assertEqual(record["findings"][0]["summary"], "output 0 is an undeclared alias of x")

    def test_a_write_just_past_the_end(self):
        record = self.expect_finding(faulty("writes_past_end"), "bounds", "^$", 1, "--cases", "40")
        details = record["findings"][0]["details"]
        self.assertIn("at byte 4 of a tensor that the kernel allocated", details["error"])
        if settings.device == "emulator":
            self.assertRegex(details["source"], r"faulty_device\.cu:\d+$")

    def test_an_offset_in_32_bits(self):
        self.expect_finding(
            faulty("narrow_offsets"),
            "bounds",
            r"x reaches past element 2\^31",
            2,
            "--cases",
            "1500",
        )

    def test_misaligned(self):
        record = self.check(1, faulty("misaligned"), "--cases", "1500")
        self.assertEqual({finding["kind"] for finding in record["findings"]}, {"misaligned"})
        self.assertIn("D = 4", record["findings"][0]["needs"])

    def test_uninitialized(self):
        self.expect_finding(
            faulty("skips_last"), "uninitialized", "^D ≥ 3; D % 2 ≠ 0$", 3, "--cases", "60"
        )

    def test_nondeterministic(self):
        record = self.check(1, faulty("counts_calls"), "--cases", "30")
        self.assertEqual({finding["kind"] for finding in record["findings"]}, {"nondeterministic"})

    def test_a_launch_that_nobody_checks(self):
        self.expect_finding(faulty("empty_grid"), "launch", "N = 0", 0)

    def test_a_launch_whose_error_the_wrapper_takes(self):
        self.expect_finding(faulty("checked_empty_grid"), "launch", "N = 0", 0)

    def test_one_target_s_error_does_not_reach_the_next(self):
        targets = faulty("empty_grid"), faulty("checked_launch")
        records = self.report(1, "check", *targets, "--cases", "300")["targets"]
        self.assertEqual([record["verdict"] for record in records], ["fail", "pass"])

    def test_rejected(self):
        record = self.expect_finding(faulty("refuses"), "rejected", "D = 7", 7)
        self.assertEqual(record["findings"][0]["details"]["error"], "<seven> is 'odd'\x1b[31m")
        self.assertNotIn("\x1b", self.result.stdout)

    def test_unvalidated_is_a_warning_unless_strict(self):
        record = self.check(0, faulty("unchecked"), "--cases", "600")
        self.assertEqual([warning["kind"] for warning in record["warnings"]], ["unvalidated"])
        self.assertRegex(self.result.stdout, r"^WARN unchecked +unvalidated: .*\nPASS ")
        record = self.check(1, faulty("unchecked"), "--cases", "600", "--strict")
        self.assertEqual({finding["kind"] for finding in record["findings"]}, {"unvalidated"})


class Inconclusive(Test):
    def test_a_reference_that_raises(self):
        self.assertIn(
            "the reference is broken", self.check(3, faulty("reference_raises"))["reason"]
        )

    def test_cases_that_zeros_would_pass(self):
        self.assertIn("zeros would pass", self.check(3, faulty("reference_is_zero"))["reason"])

    def test_an_fp8_result_that_is_off_by_half(self):
        self.assertEqual(
            self.check(1, faulty("fp8_scale"), "--first")["findings"][0]["kind"], "output"
        )

    def test_what_the_emulator_cannot_run(self):
        on_gpu = settings.device == "cuda"
        record = self.check(0 if on_gpu else 3, faulty("recurses"), "--cases", "50")
        self.assertEqual(record["findings"], [])
        if not on_gpu:
            self.assertIn("a call to fibonacci", record["reason"])

    def test_a_stored_case_that_cannot_run_is_no_pass(self):
        found = self.check(1, faulty("traps"), "--first")["findings"][0]["case_file"]
        case = json.loads(Path(found).read_text()) | {"target": "recurses"}
        (self.folder / "corpus/recurses").mkdir(parents=True)
        (self.folder / "corpus/recurses/wide.json").write_text(json.dumps(case))
        status = 0 if settings.device == "cuda" else 3
        record = self.report(status, "check", faulty("recurses"), "--cases", "1")["targets"][0]
        self.assertEqual(record["corpus_cases"], 1)
