"""A crash or a hang costs one worker, becomes a shrunk finding, and the run goes on."""

import signal
import subprocess
import time
from pathlib import Path

from support import Test, command, descendants, faulty, is_running


class Isolation(Test):
    def expect_run_goes_on(self, name, kind, needs, elements):
        record = self.expect_finding(
            faulty(name), kind, needs, elements, "--cases", "50", "--timeout", "4"
        )
        self.assertEqual(record["cases"], 50)
        self.assertGreater(record["skipped"], 0)

    def test_a_segfault_hides_no_other_bug(self):
        record = self.check(1, faulty("segfaults"), "--cases", "200")
        found = {finding["kind"]: finding["needs"] for finding in record["findings"]}
        self.assertEqual(found, {"crash": ["D ≥ 5"], "output": ["N = 3"]})
        self.assertEqual(record["cases"], 200)

    def test_a_host_loop(self):
        self.expect_run_goes_on("sleeps", "hang", "^N ≥ 2$", 2)

    def test_a_device_loop(self):
        self.expect_run_goes_on("loops", "hang", "^D ≥ 3$", 3)

    def test_a_corrupted_context(self):
        for name, kind in (("writes_far_away", "bounds"), ("traps", "crash")):
            record = self.expect_finding(faulty(name), kind, "^D ≥ 3$", 3, "--cases", "50")
            self.assertEqual(record["cases"], 50)

    def test_workers_leave_nothing_in_shared_memory(self):
        arguments = command("check", faulty("segfaults"), "--cases", "200")
        seen = set()
        with subprocess.Popen(arguments, cwd=self.folder, stdout=subprocess.DEVNULL) as driver:
            while driver.poll() is None:
                seen.update(descendants(driver.pid))
                time.sleep(0.01)
        self.assertGreater(len(seen), 2)
        left = [path for pid in seen for path in Path("/dev/shm").glob(f"__KMP_*_{pid}_*")]
        self.assertEqual(left, [])

    def test_a_killed_driver_leaves_no_worker(self):
        arguments = command("check", faulty("sleeps"), "--timeout", "600")
        with subprocess.Popen(arguments, cwd=self.folder, stdout=subprocess.DEVNULL) as driver:
            while len(workers := descendants(driver.pid)) < 2:
                self.assertIsNone(driver.poll())
                time.sleep(0.1)
            driver.send_signal(signal.SIGKILL)
        deadline = time.monotonic() + 60
        while any(map(is_running, workers)) and time.monotonic() < deadline:
            time.sleep(0.1)
        self.assertEqual([pid for pid in workers if is_running(pid)], [])
