"""`mutate` plants each sort of fault, and tells a strong signature from a weak one."""

from support import Test, run


class Mutate(Test):
    def mutants(self, target, *options):
        return self.report(0, "mutate", target, "--jobs", "2", *options)["targets"][0]["mutants"]

    def test_each_fault_is_planted_and_caught(self):
        mutants = self.mutants("quantize_int8", "--mutants", "1000", "--cases", "150")
        caught = {mutant["fault"] for mutant in mutants if mutant["fate"] == "caught"}
        self.assertEqual(len({mutant["fault"] for mutant in mutants}), 7)
        self.assertEqual(len(caught - {"32-bit offset"}), 6, caught)  # that takes more cases
        self.assertIn("race", {m.get("kind") for m in mutants if m["fault"] == "dropped barrier"})
        survivors = [mutant for mutant in mutants if mutant["fate"] != "caught"]
        self.assertTrue(0 < len(survivors) < len(mutants) / 2)
        equivalent = [mutant for mutant in survivors if "equivalent" in mutant]
        self.assertEqual({mutant["fault"] for mutant in equivalent}, {"dropped predicate"})
        self.assertEqual(len(equivalent), 6)  # row_index divides twice, in each of three dtypes
        for survivor in survivors:
            self.assertRegex(survivor["source"], r"\.cuh?:\d+")
            self.assertTrue(survivor in equivalent or survivor["source"] in self.result.stdout)

    def test_fewer_cases_catch_fewer(self):
        few, many = (
            self.mutants("masked_softmax", "--mutants", "30", "--cases", n) for n in ("2", "150")
        )
        share = [sum(m["fate"] == "caught" for m in side) / len(side) for side in (few, many)]
        self.assertLess(*share)

    def test_it_needs_the_emulator_and_a_case_that_passes(self):
        self.assertIn("in the emulator", run("mutate", "adam", device="cuda").stderr)
        self.report(3, "mutate", "quantize_int8/default-stream", "--cases", "5")
