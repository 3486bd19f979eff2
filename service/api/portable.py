"""The routes that export and import models."""

from fastapi import APIRouter

from service.operations.service import Service


def add_routes(router: APIRouter, service: Service) -> None:
    pass
