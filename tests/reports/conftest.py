import pytest

from seedproof.reports import write_report
from tests.reports.samples import build_forty_agent_audit, build_hostile_audit


@pytest.fixture(scope="session")
def audit():
    return build_hostile_audit()


@pytest.fixture(scope="session")
def report_directory(audit, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    write_report(audit, directory)
    return directory


@pytest.fixture(scope="session")
def forty_agent_directory(tmp_path_factory):
    """The directory of a report on forty agents."""
    directory = tmp_path_factory.mktemp("crowded")
    write_report(build_forty_agent_audit(), directory)
    return directory
