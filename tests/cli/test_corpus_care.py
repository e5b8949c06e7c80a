"""merge, prune, keep, and replay on a folder."""

import shutil

from support import CORPUS, Test, run, stored_case


class CorpusCare(Test):
    def verb(self, *arguments, status=0):
        result = run(*arguments, cwd=self.folder)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout + result.stderr

    def lines_reached(self):
        record = self.report(0, "fuzz", "rms_norm", "--cases", "1", "--corpus", "all")["targets"][0]
        return {(e["file"], line) for e in record["coverage"]["lines"] for line in e["reached"]}

    def test_merge_and_prune_keep_coverage_and_findings(self):
        for seed, corpus in enumerate("ab"):
            self.verb("fuzz", "rms_norm", "--cases", "150", "--seed", seed, "--corpus", corpus)
        self.verb("merge", "a", "b", CORPUS / "rope", "--corpus", "all")
        names = [{path.name for path in self.grown(corpus)} for corpus in ("a", "b", "all")]
        self.assertEqual(names[0] | names[1], names[2])
        self.assertRegex(self.verb("merge", "a", "--corpus", "all"), r"^0 of \d+ cases were new")
        before = self.lines_reached()
        for path in self.grown("all"):
            shutil.copy(path, path.with_name(f"copy-{path.name}"))
        damaged = self.folder / "all/rms_norm/coverage/damaged.json"
        damaged.write_text("{")
        self.verb("prune", "rms_norm", "rope", "--corpus", "all")
        left = [path.name.removeprefix("copy-") for path in self.grown("all") - {damaged}]
        self.assertEqual(len(left), len(set(left)), "a case and its copy are both kept")
        self.assertLess(set(left), names[2])
        self.assertEqual(self.lines_reached(), before)
        self.assertIn("damaged.json", self.result.stdout)
        self.assertEqual(
            len(list(self.folder.glob("all/rope/*.json"))), len(list(CORPUS.glob("rope/*")))
        )

    def test_a_kept_case_runs_in_each_check(self):
        kept = self.verb(
            "keep", stored_case("rope/constant-tail-grad"), "--corpus", "tests"
        ).strip()
        self.assertRegex(kept, r"^tests/rope/gradient-\w+\.json$")
        noted = "// from a nightly run\n" + (self.folder / kept).read_text()
        (self.folder / kept).write_text(noted)
        self.verb("keep", stored_case("rope/constant-tail-grad"), "--corpus", "tests")
        self.assertEqual((self.folder / kept).read_text(), noted)
        record = self.report(0, "check", "rope", "--cases", "1", "--corpus", "tests")["targets"][0]
        self.assertEqual(record["corpus_cases"], 1)
        self.assertEqual([path.name for path in (self.folder / "tests").iterdir()], ["rope"])

    def test_a_saved_warning_is_reported_as_one(self):
        self.verb("keep", stored_case("attention/uneven-heads"))
        self.assertNotIn("FAIL", self.verb("report", "corpus"))
        self.assertIn("FAIL", self.verb("report", "corpus", "--strict"))

    def test_replay_takes_a_folder(self):
        count = len(list(CORPUS.glob("rope/*")))
        record = self.only(self.report(0, "replay", CORPUS / "rope", "--target", "rope")["targets"])
        self.assertEqual(record["cases"], count)
        records = self.report(1, "replay", CORPUS / "rope")["targets"]
        self.assertEqual([record["verdict"] for record in records], ["fail"] * count)

    def test_bad_input(self):
        (self.folder / "empty").mkdir()
        self.assertIn("holds no case", self.verb("replay", "empty", status=2))
        self.assertIn("nowhere is not a folder", self.verb("merge", "nowhere", status=2))
        self.assertIn("corpus is not a folder", self.verb("prune", status=2))
        self.assertIn("cannot read the report nowhere", self.verb("report", "nowhere", status=2))
        self.assertIn(
            "not a fusecheck report",
            self.verb("report", stored_case("rope/mutates-input"), status=2),
        )
