"""A handler for each op of the socket protocol, under the op's name."""

from scraperd.protocol import messages
from scraperd.supervisor.control.caller import Handlers
from scraperd.supervisor.control.ops.admin import AdminOps
from scraperd.supervisor.control.ops.changes import ChangesOps
from scraperd.supervisor.control.ops.inspecting import InspectingOps
from scraperd.supervisor.control.ops.overview import OverviewOps
from scraperd.supervisor.control.ops.steering import SteeringOps
from scraperd.supervisor.control.ops.submitting import SubmittingOps
from scraperd.supervisor.control.ops.trials import TrialOps
from scraperd.supervisor.control.ops.viewing import ViewingOps


def handlers(
    submitting: SubmittingOps,
    steering: SteeringOps,
    viewing: ViewingOps,
    changes: ChangesOps,
    trials: TrialOps,
    inspecting: InspectingOps,
    overview: OverviewOps,
    admin: AdminOps,
) -> Handlers:
    return {
        messages.Add: submitting.add,
        messages.Append: submitting.append,
        messages.Edit: submitting.edit,
        messages.Copy: submitting.copy,
        messages.Pause: steering.pause,
        messages.Resume: steering.resume,
        messages.Stop: steering.stop,
        messages.Move: steering.move,
        messages.Retry: steering.retry,
        messages.Delete: steering.delete,
        messages.Slots: steering.slots,
        messages.List: viewing.list_tasks,
        messages.Show: viewing.show,
        messages.Wait: viewing.wait,
        messages.Results: viewing.results,
        messages.Changes: changes.changes,
        messages.Pages: viewing.pages,
        messages.Log: viewing.log,
        messages.Try: trials.try_url,
        messages.Fetchers: inspecting.fetchers,
        messages.Hosts: inspecting.hosts,
        messages.Failures: inspecting.failures,
        messages.Status: overview.status,
        messages.Metrics: overview.metrics,
        messages.Backup: admin.backup,
        messages.Reload: admin.reload,
        messages.Shutdown: admin.shutdown,
    }
