"""What the API server and the webhook would store or refuse, worked out without either."""

from pumice_simulator.admission.offline import Admitted, OfflineAdmission

__all__ = ["Admitted", "OfflineAdmission"]
