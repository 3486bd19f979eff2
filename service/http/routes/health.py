"""The routes that supervisors and load balancers probe."""

from fastapi import APIRouter

from service.http.problems import documented
from service.operations.service import Service
from service.schemas import Health


def add_routes(router: APIRouter, service: Service) -> None:
    @router.get("/health/live", response_model_exclude_none=True)
    async def live() -> Health:
        """Answers for as long as the process does."""
        return Health()

    @router.get("/health/ready", responses=documented(503), response_model_exclude_none=True)
    async def ready() -> Health:
        """503 while the server is starting or stopping. A lost back end is 200 and `degraded`."""
        service.check_ready()
        problems = await service.troubles()
        return Health(status="degraded", problems=problems) if problems else Health()
