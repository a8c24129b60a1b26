"""What `setup` offers once there are settings."""

from sessiontail.cli.commands import backfill, service
from sessiontail.cli.output import note, say
from sessiontail.cli.wizard.answers import Answers, says_yes
from sessiontail.drivers.doctor import running
from sessiontail.drivers.heartbeat import listen
from sessiontail.drivers.retain.backlog import Scope
from sessiontail.drivers.selection import Selection
from sessiontail.drivers.set_up import servers
from sessiontail.pipeline.sources import Sources
from sessiontail.settings.profile import Profile


def offer_mission(profile: Profile, answers: Answers) -> None:
    bank, server = profile.settings.bank, servers.in_effect(profile)
    if not server or answers.mission is False:
        return
    if "{" in bank:
        note(
            "These banks are made as they are needed, so none is given a retain mission here."
            " HINDSIGHT_API_RETAIN_MISSION on the server sets one for all of its banks."
        )
        return
    if not servers.is_new_bank(server, bank):
        note(f"The bank {bank} exists, and stays as it is.")
        return
    say()
    if answers.asks and answers.mission is None:
        note(f"The bank {bank} is new. A retain mission tells the server what to remember:")
        note(servers.MISSION, "  ")
    question = f"Create the bank {bank} with a mission for coding sessions?"
    if answers.agree(question, "--mission", answers.mission) and servers.create_bank(server, bank):
        note(f"Created the bank {bank}, with a mission for coding sessions.")


def offer_service(profile: Profile, answers: Answers) -> None:
    if answers.service is False:
        return
    say()
    if not answers.service and (heartbeat := listen(profile.state)):
        for finding in running.service(profile.invocation, heartbeat):
            note(f"{finding.detail} {finding.fix or ''}", "Service: ")
        return
    if profile.server:
        limit = profile.settings.flush.max_tokens_per_day
        note(
            "The service sends new messages as they are written. The server's LLM is paid for"
            f" them, so it sends at most {limit:,} tokens a day."
        )
    else:
        say("The service archives sessions as they are written.")
    if answers.agree("Start it now and at every login?", "--service", answers.service):
        service.install_service(profile.invocation)


def offer_backfill(profile: Profile, answers: Answers) -> None:
    if answers.backfill is False:
        return
    say()
    question = "Read past sessions into the local archive? That is free."
    if answers.asks and not answers.backfill and not says_yes(question, suggest=True):
        return

    def agree(question: str) -> bool:
        if not (agreed := answers.agree(question, "--backfill", answers.backfill, suggest=False)):
            say("Not sent. `sessiontail backfill --since 30d` sends just the recent ones.")
        return agreed

    scope = Scope(Sources(profile), Selection(), answers.max_tokens)
    backfill.backfill(profile, scope, agree)
