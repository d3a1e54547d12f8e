"""Run the built suites and the Python tests, and end with one line that counts them all."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
import xml.etree.ElementTree as ET
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE_TESTS = "tests/python/package"
TIMEOUT_SECONDS = 900


def commands(build: Path, report: Path) -> dict[str, list[str]]:
    """For each suite, a command that writes a JUnit report."""
    suites = {
        program.name.removesuffix("_test"): [str(program), f"--gtest_output=xml:{report}"]
        for program in sorted((build / "tests").glob("*_test"))
    }
    if not (build / "gst/python").exists():
        return suites
    pytest = [sys.executable, "-m", "pytest", "-q", f"--junitxml={report}"]
    suites["python"] = [*pytest, f"--ignore={PACKAGE_TESTS}"]
    suites["package"] = [*pytest, PACKAGE_TESTS]
    return suites


def outcome(case: ET.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def skip_reason(case: ET.Element) -> str:
    message = "".join(skip.get("message", "") for skip in case.iter("skipped"))
    return re.sub(r"^\S+:\d+\s", "", message).strip()


def summary(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped"))


def run_suite(name: str, command: list[str], report: Path) -> Counter[str]:
    report.unlink(missing_ok=True)
    start = time.monotonic()
    finished = subprocess.run(
        ["timeout", str(TIMEOUT_SECONDS), *command],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    cases = list(ET.parse(report).iter("testcase")) if report.exists() else []
    counts = Counter(map(outcome, cases))
    if finished.returncode != 0:
        print(finished.stdout)
        # A crash or a hang leaves no report.
        counts["failed"] = max(counts["failed"], 1)
    print(f"{name} ({summary(counts)}) in {time.monotonic() - start:.0f} s")
    reasons = Counter(skip_reason(case) for case in cases if outcome(case) == "skipped")
    for reason, count in reasons.items():
        print(f"  {count} skipped: {reason}")
    sys.stdout.flush()
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("suites", nargs="*", help="by default, all")
    args = parser.parse_args()

    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        suites = commands(args.build.resolve(), report)
        if unknown := set(args.suites) - suites.keys():
            parser.error(f"no suite is named {', '.join(unknown)}; there are {', '.join(suites)}")
        for name in args.suites or suites:
            total += run_suite(name, suites[name], report)
    print(summary(total))
    sys.exit(1 if total["failed"] else 0)


if __name__ == "__main__":
    main()
