"""The pages and their actions."""

from aiohttp import web

from pumice_dashboard.cache import ClusterCache
from pumice_dashboard.rendering import STATIC, render
from pumice_dashboard.sight import CACHE


def add_pages(app: web.Application, cache: ClusterCache) -> None:
    async def overview(request: web.Request) -> web.Response:
        return render(request, "base.html")

    app[CACHE] = cache
    app.router.add_get("/", overview)
    app.router.add_static("/static", STATIC)
