"""The verbs and options, as a user meets them."""

import json
import shlex

from support import Test, faulty, run, stored_case


def without_times(value):
    if isinstance(value, dict):
        return {
            key: without_times(part)
            for key, part in value.items()
            if "seconds" not in key and key != "worker_peak_bytes"
        }
    return [without_times(part) for part in value] if isinstance(value, list) else value


class Verbs(Test):
    def test_list(self):
        names = run("list").stdout.splitlines()
        self.assertLessEqual(
            {"rope", "attention", "rms_norm", "norm_linear", "rope/zero-stride-grad"}, set(names)
        )

    def test_check_takes_every_correct_built_in_by_default(self):
        report = self.report(0, "check", "--cases", "20")
        self.assertEqual(report["format"], 1)
        self.assertCountEqual(
            [target["name"] for target in report["targets"]],
            [name for name in run("list").stdout.split() if "/" not in name],
        )
        self.assertFalse((self.folder / "corpus").exists())

    def test_check_runs_the_corpus_first(self):
        arguments = ("check", "rope/sharded-table-slice", "--cases", "30")
        first = self.only(self.report(1, *arguments)["targets"][0]["findings"])
        self.assertRegex(first["case_file"], r"^corpus/rope/output-[0-9a-f]+\.json$")
        again = self.only(self.report(1, *arguments)["targets"][0]["findings"])
        self.assertEqual((again["found_at"], again["case_file"]), (0, first["case_file"]))
        self.assertEqual(
            self.report(0, "check", "rope", "--cases", "20")["targets"][0]["corpus_cases"], 1
        )

    def test_a_seed_repeats_at_any_number_of_jobs(self):
        reports = []
        for seed, jobs in (("3", "1"), ("3", "3"), ("4", "1")):
            arguments = (
                "check",
                faulty("segfaults"),
                "rms_norm",
                "--cases",
                "150",
                "--seed",
                seed,
                "--jobs",
                jobs,
            )
            reports.append(without_times(self.report(1, *arguments)["targets"]))
            for file in self.folder.glob("corpus/*/*"):
                file.unlink()
        self.assertEqual(reports[0], reports[1])
        self.assertNotEqual(reports[0], reports[2])

    def test_shrink_takes_a_file_and_leaves_it_alone(self):
        found = self.only(self.check(1, faulty("assumes_square"), "--cases", "20")["findings"])
        with open(found["case_file"]) as file:
            stored = json.load(file)
        stored["case"]["sizes"] = {"N": 30, "D": 7}
        stored["case"]["arguments"][0].update(shape=[30, 7], strides=[1, 40], storage=300)
        big = self.folder / "big.json"
        big.write_text(json.dumps(stored))
        shrunk = self.only(self.report(1, "shrink", big)["targets"][0]["findings"])
        self.assertEqual(shrunk["elements"], 2)
        self.assertEqual(json.loads(big.read_text()), stored)
        self.report(1, "replay", shrunk["case_file"])

    def test_shrink_of_a_passing_case(self):
        self.report(0, "shrink", stored_case("rope/mutates-input"), "--target", "rope")

    def test_show(self):
        result = run("show", stored_case("rope/zero-stride-grad"))
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stdout, r"grad 0 +float32 \[.*strides .* expanded")

    def test_the_printed_replay_command_works_with_any_path(self):
        self.report(1, "check", faulty("wrong_dtype"), "--cases", "5", "--corpus", "it's a $(dir)")
        line = next(line for line in self.result.stdout.splitlines() if line.startswith("  replay"))
        self.report(1, *shlex.split(line)[2:])
