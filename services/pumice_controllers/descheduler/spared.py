"""Why a pod stays where it is."""

from enum import StrEnum


class Spared(StrEnum):
    """The values label a metric and are shown in the log."""

    NOT_RUNNING = "not_running"
    NAMESPACE = "excluded_namespace"
    LABELS = "label_selector"
    PRIORITY = "priority"
    LOCAL_STORAGE = "local_storage"
    PVC = "pvc"
    TOO_FEW_REPLICAS = "min_replicas"
    TOO_YOUNG = "too_young"
    OPTED_OUT = "opted_out"
    OF_ITS_NODE = "tied_to_node"
    NOT_RECREATED = "not_recreated"
    JOB_POLICY = "job_policy"
    GANG = "gang"
    BUDGET = "disruption_budget"
    QUEUE_CLOSED = "queue_closed"
    QUEUE_FULL = "queue_full"
    SIBLING_WAITS = "sibling_waits"
    MOVED_RECENTLY = "moved_recently"
    UNREADABLE = "unreadable"
    UNEVALUATED = "unevaluated_rule"
    WOULD_RETURN = "tolerates_hold"
    REFUSED = "refused"
    LIMIT = "limit"
    NO_LOAD = "no_load"
    FITS_NOWHERE = "fits_nowhere"
