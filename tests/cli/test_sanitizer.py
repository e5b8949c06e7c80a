"""Each small faulty kernel gets its own kind of finding, and its correct twin gets none."""

from support import Test, settings

PLUGIN = "libtwins.so"


class Twins(Test):
    def records(self, status, *names, plugin=PLUGIN):
        targets = [f"{settings.plugins / plugin}{name}" for name in names]
        return self.report(status, "check", *targets, "--cases", "24")["targets"]

    def every_twin(self, plugin):
        if settings.device != "emulator":
            self.skipTest("a GPU hides most of these")
        records = {record["name"]: record for record in self.records(1, "", plugin=plugin)}
        found = {
            name: sorted({f["kind"] for f in record["findings"]})
            for name, record in records.items()
        }
        self.maxDiff = None
        self.assertEqual(found, {name: name.split("/")[1:] for name in records})
        self.assertEqual(
            [name for name, r in records.items() if r["verdict"] == "inconclusive"], []
        )
        return records

    def test_hopper_s_faults_name_both_lines(self):
        records = self.every_twin("libhopper_twins.so")
        details = {n: r["findings"][0]["details"] for n, r in records.items() if "/" in n}
        self.assertGreaterEqual(len(details), 18)
        # The other side of this one is the caller's kernel.
        self.assertIn(
            "hopper_twins.cu:", details.pop("argument_before_the_dependency/race")["source"]
        )
        for name, said in details.items():
            self.assertIn("hopper_twins.cu:", said["source"], name)
            self.assertIn("hopper_twins.cu:", said["other"], name)
        for name, cause in {
            "store_without_proxy_fence/race": "no fence.proxy.async",
            "too_many_bytes/sync": "1024 more bytes are expected than are copied",
            "too_few_arrivals/sync": "lacks 248 of its 256 arrivals",
            "neighbour_has_exited/race": "which may have exited",
            "read_before_the_dependency/race": "no griddepcontrol.wait",
        }.items():
            self.assertIn(cause, details[name]["error"])

    def test_on_the_emulator(self):
        records = self.every_twin(PLUGIN)
        self.assertGreaterEqual(sum("/" in name for name in records), 25)

        race = records["no_barrier_before_reuse/race"]["findings"][0]["details"]
        self.assertRegex(race["error"], r"thread \(\d+, 0, 0\) .* reads shared memory while thread")
        lines = [int(race[key].split(",")[0].rpartition(":")[2]) for key in ("source", "other")]
        self.assertEqual(lines[1] - lines[0], 2)
        unwritten = records["unwritten_global/uninitialized"]["findings"][0]["details"]
        self.assertIn(
            "of a tensor that the kernel allocated, which nobody has written", unwritten["error"]
        )

    def test_the_current_stream(self):
        right, wrong = self.records(1, "::default_stream", "::default_stream/stream")
        self.assertEqual(right["verdict"], "pass")
        self.assertIn("stream", [finding["kind"] for finding in wrong["findings"]])
