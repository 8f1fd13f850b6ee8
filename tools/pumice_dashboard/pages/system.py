"""The health of the services, the scheduler's configuration in force, and the state of the dashboard's own caches."""

import asyncio

from aiohttp import web

from pumice.api.keys import ROOT_QUEUE
from pumice.api.kinds import QUEUE
from pumice.api.objects import Key
from pumice.kube.errors import KubeError
from pumice_dashboard.health import Health, read_health
from pumice_dashboard.pages.common import form_problem, show
from pumice_dashboard.sight import Sight
from pumice_scheduler.engine.configuration import parse_configuration
from pumice_scheduler.shell.profile import shown_profile

routes = web.RouteTableDef()

_LIVE_SECONDS = 10
_HEALTH_SECONDS = 12


@routes.get("/system")
async def system(request: web.Request) -> web.Response:
    sight = Sight(request)
    queues = await sight.reach(QUEUE)
    root = sight.cache.stores[QUEUE].get(Key("", ROOT_QUEUE)) if queues else None
    profile = shown_profile(root) if root else None
    return show(
        sight,
        "system.html",
        live=_LIVE_SECONDS,
        health=await _health(sight),
        queues=queues,
        profile=profile,
        configuration=parse_configuration(profile.configuration) if profile else None,
        feeds=[
            feed for kind, feed in sight.cache.feeds.items() if await sight.viewer.may("list", kind, feed.namespace)
        ],
    )


async def _health(sight: Sight) -> list[Health] | str:
    try:
        async with asyncio.timeout(_HEALTH_SECONDS):
            return await read_health(sight.viewer)
    except TimeoutError:
        return f"The API server gave no answer within {_HEALTH_SECONDS} s."
    except KubeError as error:
        return str(form_problem(error))
