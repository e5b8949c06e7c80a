"""--large finds an offset in 32 bits that no layout can reach, and passes correct kernels."""

from support import Test, run, settings


class Large(Test):
    def test_a_kernel_that_copies_to_contiguous(self):
        target = f"{settings.plugins}/libfaulty.so::offset_32_after_copy"
        self.check(0, target, "--cases", "300")
        finding = self.check(1, target, "--large", "--first")["findings"][0]
        self.assertIn("more than 2^31 elements", "; ".join(finding["needs"]))
        self.report(1, "replay", finding["case_file"])
        self.report(3, "replay", finding["case_file"], device="emulator")

    def test_a_correct_kernel(self):
        self.check(0, "swiglu", "--large", "--cases", "300")

    def test_it_needs_a_gpu(self):
        self.assertIn("--large needs a GPU", run("check", "--large", device="emulator").stderr)
