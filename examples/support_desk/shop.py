"""The shop that the desk works for: the HTTP service of shop.yaml, with its data in memory."""

import argparse

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

ORDERS = {  # customer, item, price, parcel, payments taken
    1001: ("C-1", "teapot", 24, "lost", [24]),
    1002: ("C-2", "armchair", 480, "damaged", [480]),
    1003: ("C-3", "desk lamp", 35, "delivered", [35, 35]),
    1004: ("C-4", "rug", 90, "in_transit", [90]),
    1005: ("C-5", "kettle", 40, "delivered", [40]),
    1006: ("C-6", "vase", 18, "damaged", [18]),
    1007: ("C-7", "clock", 30, "delivered", [30, 30]),
    1008: ("C-8", "bicycle", 600, "lost", [600]),
}
UNCONFIRMED = 1003
"""Its refund is paid, and then the answer hangs, which leaves time to kill the caller."""
refunds: dict[str, dict[str, int]] = {}  # by idempotency key


def find(request: Request) -> tuple[int, str, str, int, str, list[int]]:
    number = request.path_params["order_id"]
    if number not in ORDERS:
        raise HTTPException(404, f"there is no order {number}")
    return number, *ORDERS[number]


def refunded(number: int) -> int:
    return sum(refund["euros"] for refund in refunds.values() if refund["order_id"] == number)


async def get_order(request: Request) -> JSONResponse:
    number, customer, item, price, _, payments = find(request)
    left = sum(payments) - refunded(number)
    return JSONResponse({"customer": customer, "item": item, "price": price, "refundable": left})


async def track_parcel(request: Request) -> JSONResponse:
    *_, parcel, _ = find(request)
    return JSONResponse({"status": parcel})


async def list_payments(request: Request) -> JSONResponse:
    number, *_, payments = find(request)
    return JSONResponse({"payments": payments, "refunded": refunded(number)})


async def refund_order(request: Request) -> JSONResponse:
    number, *_, payments = find(request)
    key, euros = request.headers["Idempotency-Key"], (await request.json())["euros"]
    if key not in refunds:
        if euros > sum(payments) - refunded(number):  # as when two tickets are about one order
            raise HTTPException(409, "that is more than is left to refund")
        refunds[key] = {"order_id": number, "euros": euros}
        if number == UNCONFIRMED:
            await request.receive()  # until the caller hangs up
    return JSONResponse(refunds[key])


async def list_refunds(request: Request) -> JSONResponse:
    return JSONResponse(list(refunds.values()))


routes = [
    Route("/orders/{order_id:int}", get_order),
    Route("/orders/{order_id:int}/parcel", track_parcel),
    Route("/orders/{order_id:int}/payments", list_payments),
    Route("/orders/{order_id:int}/refunds", refund_order, methods=["POST"]),
    Route("/refunds", list_refunds),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8750)
    uvicorn.run(Starlette(routes=routes), port=parser.parse_args().port, log_level="warning")
