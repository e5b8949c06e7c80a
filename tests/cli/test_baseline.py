"""A baseline waives the findings that it lists, and no others."""

import json

from support import Test, run

TAIL = "rope/constant-tail-grad"


class Baseline(Test):
    def write(self, *waivers, encoding="utf-8"):
        text = json.dumps({"format": 1, "waivers": waivers}, indent=1).replace("\n", "\r\n")
        (self.folder / "known.json").write_bytes(text.encode(encoding))

    def checked(self, status, target, *options):
        return self.check(status, target, "--cases", "60", "--baseline", "known.json", *options)

    def test_one_that_was_written_holds_on_another_seed(self):
        self.checked(0, TAIL, "--update-baseline")
        record = self.checked(0, TAIL, "--seed", "7")
        self.assertEqual((record["verdict"], record["findings"]), ("pass", []))
        self.assertEqual({finding["kind"] for finding in record["waived"]}, {"gradient"})

    def test_an_update_loses_no_comment(self):
        text = '{"format": 1, "waivers": []}  // ask before adding to this'
        (self.folder / "known.json").write_text(text)
        self.checked(0, TAIL, "--update-baseline")
        self.assertEqual((self.folder / "known.json.commented").read_text(), text)

    def test_a_waiver_covers_only_its_own_target_kind_and_tensors(self):
        waiver = {"target": TAIL, "kind": "gradient", "reason": "fixed on a branch"}
        self.write(waiver | {"kind": "Gradient"}, encoding="utf-8-sig")
        self.assertEqual(self.checked(0, TAIL)["waived"][0]["reason"], waiver["reason"])
        for other in (
            {"target": "rope"},
            {"kind": "output"},
            {"subjects": ["cos"]},
            {"layouts": ["q"]},
        ):
            self.write(waiver | other)
            self.assertEqual(self.checked(1, TAIL)["waived"], [])

    def test_a_stale_waiver_is_reported(self):
        self.write({"target": "rope", "kind": "output", "reason": "fixed long ago"})
        self.assertEqual(self.checked(0, "rope")["stale_waivers"], ["output: fixed long ago"])
        self.assertIn("stale", self.result.stdout)

    def test_a_bad_file_is_named_and_kept(self):
        for waiver, message in (
            ({"target": "rope", "kind": "output"}, "reason"),
            ({"target": "rope", "kind": "output", "reason": " "}, "not blank"),
            ({"target": "rope", "kind": "outputs", "reason": "x"}, "expected one of"),
            ({"target": "rope", "kind": "output", "reason": "x", "subject": ["q"]}, "subject"),
        ):
            self.write(waiver)
            before = (self.folder / "known.json").read_bytes()
            result = run(
                "check", "rope", "--baseline", "known.json", "--update-baseline", cwd=self.folder
            )
            self.assertEqual(result.returncode, 2)
            self.assertRegex(result.stderr, f"known.json: .*{message}")
            self.assertEqual((self.folder / "known.json").read_bytes(), before)
