"""The operator's environment variables. The chart sets all of them."""

from pydantic import Field, SecretStr

from orca_core.resources import GROUP, Native
from orca_core.settings import CommaList, ServerSettings

OPERATOR_PORT = 8082
# NetworkPolicy closes this port to the probe's pod. A connection to it shows that policies are not enforced.
CLOSED_PORT = 8083


class OperatorSettings(ServerSettings):
    namespace: str
    """The release's namespace, the only one whose Runners and Sandboxes are honoured."""
    release: str
    """The prefix of the chart's objects, such as the Secret `RELEASE-keys`."""
    pod_name: str
    """This pod's name, under which it holds the Lease."""
    pod_ip: str
    """This pod's address, which the NetworkPolicy probe dials."""
    conductor_url: str
    """The conductors' internal URL."""
    component_token: SecretStr = Field(min_length=16)
    """The bearer token that conductors, runners and the operator show each other."""
    image: str
    """The release's image."""
    image_pull_policy: str = "IfNotPresent"
    """The pull policy of the release's image."""
    image_pull_secrets: CommaList = Field([])
    """The Secrets that pull it, separated by commas."""
    runner_env: list[Native] = Field([])
    """Variables of every runner, as JSON in a pod's format: the database, keys and proxy."""
    ca_config_map: str | None = None
    """A ConfigMap whose `ca.crt` runners trust besides the system's certificates."""
    worker_resources: Native = Field({})
    """Requests and limits of worker containers, as JSON."""
    shell_requests: dict[str, str] = Field({})
    """Requests of shell containers, as JSON with `cpu` in millicores and `memory` in Mi. A lower limit caps them."""
    network_policies: bool = True
    """Confine each sandbox with a NetworkPolicy."""
    tenant_namespaces: CommaList = Field([])
    """Namespaces whose AgentProfiles are served, besides the release's, separated by commas."""
    tenant_label: str = f"{GROUP}/tenant"
    """Namespaces with this label are served too."""
    secret_namespaces: CommaList = Field([])
    """Namespaces whose labelled Secrets their own profiles may use, separated by commas."""
