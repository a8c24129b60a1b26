from collections import Counter

import click

from sessiontail.cli import options
from sessiontail.cli.output import count, note, progress, say, say_json
from sessiontail.drivers.doctor import examine
from sessiontail.settings.profile import Invocation


@click.command("doctor")
@options.json_option
@options.with_invocation
def command(invocation: Invocation, as_json: bool) -> None:
    """Check the settings, the folders, the ledger, the server and the service.

    It changes nothing, and gives a fix for each fault. It exits 1 if a check failed; a warning
    is no failure.

    \b
    Example:
      sessiontail doctor
    """
    findings = []
    for finding in examine(invocation, progress):
        findings.append(finding)
        if not as_json:
            result = finding.result.upper() if finding.result == "failed" else finding.result
            note(finding.detail, f"{result:9}{finding.check:10}")
            if finding.fix:
                note(finding.fix, f"{'':19}Fix: ")
    results = Counter(finding.result for finding in findings)
    if as_json:
        say_json({"ok": not results["failed"], "checks": [each._asdict() for each in findings]})
    else:
        say(f"\n{count(results['failed'], 'failure')}, {count(results['warning'], 'warning')}.")
    if results["failed"]:
        click.get_current_context().exit(1)
