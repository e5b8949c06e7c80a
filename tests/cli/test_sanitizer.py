"""Each small faulty kernel gets its own kind of finding, and its correct twin gets none."""

from support import Test, settings

PLUGIN = "libtwins.so"


class Twins(Test):
    def records(self, status, *names, plugin=PLUGIN, options=()):
        targets = [f"{settings.plugins / plugin}{name}" for name in names]
        return self.report(status, "check", *targets, "--cases", "24", *options)["targets"]

    def every_twin(self, plugin, *options):
        if settings.device != "emulator":
            self.skipTest("a GPU hides most of these")
        records = {r["name"]: r for r in self.records(1, "", plugin=plugin, options=options)}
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

    def test_faults_in_tensor_memory_name_both_lines(self):
        plugin = "libblackwell_twins.so"
        if not (settings.plugins / plugin).exists():
            self.skipTest("nvcc is older than 12.8")
        records = self.every_twin(plugin, "--gpu", "b200")
        details = {n: r["findings"][0]["details"] for n, r in records.items() if "/" in n}
        self.assertGreaterEqual(len(details), 23)
        for name, said in details.items():
            self.assertIn("blackwell_twins.cu:", said["source"], name)
            self.assertIn("blackwell_twins.cu:", said["other"], name)
        for name, cause in {
            "sums_not_awaited/race": "no wait for a commit",
            "sums_released_while_loading/race": "no tcgen05.wait::ld",
            "store_not_awaited/race": "no tcgen05.wait::st",
            "another_warps_lanes/bounds": "but its warp has lanes",
            "never_freed/crash": "has not freed columns 0 to 31",
            "pair_allocates_unequally/sync": "the other block of its pair allocates",
        }.items():
            self.assertIn(cause, details[name]["error"])
        self.assertIn("not been compared with hardware", records["never_freed"]["notes"][-1])
        [elsewhere] = self.records(3, "::never_freed", plugin=plugin)
        self.assertIn("use --gpu b200", elsewhere["reason"])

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
