"""Autocast and graph replay, for kernels that promise them."""

TARGETS = """
    import fusecheck, torch

    def linear(x, weight):
        return x.contiguous() @ weight.contiguous()

    def into_buffer(x, weight):
        return x.new_zeros(len(x), weight.shape[1]).lerp_(linear(x, weight), 1)

    def waits(x):
        return x * 2 if x.sum().item() != 0.5 else x + x

    def target(name, kernel, reference, signature, **options):
        options |= {"layouts": "dense", "skip": "unvalidated"}
        return fusecheck.Target(name, kernel, reference, signature, **options)

    targets = [
        target("linear", linear, linear, "x[N, K], weight[K, M]", autocast=True),
        target("buffer", into_buffer, linear, "x[N, K], weight[K, M]"),
        target("buffer/autocast", into_buffer, linear, "x[N, K], weight[K, M]", autocast=True),
        target("twice", lambda x: x * 2, lambda x: x + x, "x[N]", graphs=True),
        target("waits", waits, lambda x: x + x, "x[N]"),
        target("waits/graphs", waits, lambda x: x + x, "x[N]", graphs=True),
    ]
"""


def test_each_promise_is_checked_only_where_it_is_made(shell):
    records = shell.report(1, "check", shell.write("promises.py", TARGETS), "--cases", 340)
    verdicts = {name: record["verdict"] for name, record in records.items()}
    assert verdicts == {name: "fail" if "/" in name else "pass" for name in records}, shell.output
    assert records["waits/graphs"]["findings"][0]["kind"] == "stream"
    finding = records["buffer/autocast"]["findings"][0]
    assert "autocast" in finding["needs"][0]
    assert "torch.autocast(" in shell(0, "show", "--python", finding["case_file"])
