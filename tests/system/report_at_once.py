"""A pytest plugin that prints each failure as it happens, so that a run cut short loses none."""


def pytest_runtest_logreport(report):
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}", flush=True)
