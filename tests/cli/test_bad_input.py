"""Bad input gets exit status 2 and a message that names the cause."""

import json

from support import Test, faulty, run, stored_case


class BadInput(Test):
    def expect_error(self, arguments, *parts):
        result = run(*arguments, cwd=self.folder)
        self.assertEqual(result.returncode, 2, result.stdout + result.stderr)
        for part in parts:
            self.assertIn(part, result.stderr)

    def test_case_files(self):
        good = stored_case("rope/constant-tail-grad").read_text()
        wild = json.loads(good)
        wild["case"]["arguments"][0]["strides"][-1] = 1000
        for text, cause in (
            (good[: len(good) // 2], "not valid JSON"),
            ("", "it is empty"),
            ("[" * 200_000, "nests more than 16"),
            ('{"name": "left-pad", "version": "1.0"}', "not a fusecheck case"),
            ("\x7fELF\x02\x01", "not valid JSON"),
            (" " * 2_000_000 + good, "larger than 1024 KiB"),
            (json.dumps(wild), "leaves its storage"),
            (good.replace("q[B,", "q[B;"), "bad signature, at column 4"),
        ):
            (self.folder / "my case.json").write_text(text)
            for verb in ("replay", "shrink", "show"):
                self.expect_error([verb, "my case.json"], "my case.json", cause)
        self.expect_error(["replay", "absent.json"], "absent.json", "No such file")
        (self.folder / "empty").mkdir()
        self.expect_error(["show", "empty"], "empty", "holds no case")

    def test_a_long_list_of_objects(self):
        # A reader that looks back over the list for each object would not finish this.
        (self.folder / "list.json").write_text(json.dumps([{}] * 250_000))
        for verb in ("replay", "report"):
            self.expect_error([verb, "list.json"], "list.json", "not a fusecheck")

    def test_a_case_of_another_target(self):
        case = stored_case("rope/constant-tail-grad")
        self.expect_error(
            ["replay", case, "--target", "attention"], case.name, "the signature has (q, k, v)"
        )

    def test_a_damaged_file_in_the_corpus(self):
        (self.folder / "corpus/rope").mkdir(parents=True)
        (self.folder / "corpus/rope/cut.json").write_text("{")
        self.expect_error(["check", "rope"], "corpus/rope/cut.json")

    def test_targets(self):
        self.expect_error(["check", "rms_norm", "rmsnorm"], "unknown target 'rmsnorm'", "rms_norm")
        self.expect_error(["check", faulty("absent")], "unknown target 'absent'", "libfaulty.so")
        self.expect_error(["check", "absent.so"], "absent.so", "no such file")
        (self.folder / "text.so").write_text("not a library")
        self.expect_error(["check", "text.so"], "cannot load", "text.so")

    def test_signatures(self):
        self.expect_error(
            ["check", faulty("bad_signature")], "bad_signature", "  x[N, D]: flaot32\n           ^"
        )
        self.expect_error(
            ["check", faulty("too_few_parameters")],
            "signature has 1 parameters, and the kernel takes 2",
        )
        self.expect_error(
            ["check", faulty("wrong_parameter_type")], "takes a tensor as parameter 2"
        )

    def test_a_report_never_overwrites_an_input(self):
        for name, text, held in (
            ("targets.py", "import torch", "code"),
            ("kernel.cu", "__global__ void kernel() {}", "code"),
            ("Makefile", "all:", "code"),
            ("case.json", stored_case("rope/mutates-input").read_text(), "a case"),
            ("known.json", '{"format": 1, "waivers": []}', "a baseline"),
        ):
            (self.folder / name).write_text(text)
            self.expect_error(["check", "--json", name], f"overwrite {name}, which holds {held}")
            self.assertEqual((self.folder / name).read_text(), text)

    def test_options(self):
        for option, value in (
            ("--cases", "0"),
            ("--seed", "-1"),
            ("--time", "nan"),
            ("--jobs", "two"),
            ("--fail-on", "rare"),
        ):
            self.expect_error(["check", f"{option}={value}", "rope"], option, value)
        self.expect_error(["frobnicate"], "frobnicate")
        self.expect_error(["replay"], "CASE")
        (self.folder / "file").touch()
        self.expect_error(["check", "--json", "file/report.json"], "file is not a folder")
        self.expect_error(["check", "--corpus", "file"], "file is not a folder")
