"""A server that scores payments with two models, and finance's daily file of chargebacks.

Start the server. It first plays 90 days of payments through its own handler, and writes the
chargebacks of each day to a folder:

    python examples/fraud.py 8000

The files list only the ids of payments that were fraud. Import them, as a nightly job would:

    streammetrics import fraud --labels chargebacks --label-id "Payment ID" --label true

A payment with no chargeback after 30 days counts as no fraud, so the window ends 30 days ago. At
http://127.0.0.1:8000/quality/ the card says that the challenger is better, and an alert says that
its mistakes cost less. To promote it, name it first in `pred`.
"""

import csv
import math
import random
import sys
from collections import defaultdict
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from streammetrics_adapters.monitor import Monitor

DAYS, PAYMENTS_A_DAY, FRAUD_SHARE = 90, 1000, 0.02


def risk(evidence):
    return round(1 / (1 + math.exp(-evidence) * (1 / FRAUD_SHARE - 1)), 5)


def score(monitor, payment, at):
    """The champion decides. The challenger, which also looks at the device, is only recorded."""
    scores = {
        "champion": risk(payment["card"]),
        "challenger": risk(payment["card"] + payment["device"]),
    }
    monitor.add_predictions({"payment": payment["id"], "at": at, **scores})
    return scores["champion"]


async def score_request(request):
    payment = await request.json()
    return JSONResponse({"risk": score(request.state.monitor, payment, datetime.now(UTC))})


@asynccontextmanager
async def lifespan(app):
    with Monitor(
        name="fraud",
        task="binary",
        id="payment",
        time="at",
        pred=["champion", "challenger"],
        true="fraud",
        wait="30d",
        default_label=False,
        window="60d",
        threshold=0.05,
        fp_cost=5,
        fn_cost=120,
        alert=["verdict(cost) = better", "label_silence > 3d"],
    ) as monitor:
        app.mount("/quality", monitor.asgi)
        play_the_past(monitor)
        yield {"monitor": monitor}


def play_the_past(monitor):
    rng, now, chargebacks = random.Random(0), datetime.now(UTC), defaultdict(list)
    for i in range(DAYS * PAYMENTS_A_DAY):
        at, fraud = now - timedelta(days=DAYS - i / PAYMENTS_A_DAY), rng.random() < FRAUD_SHARE
        sign = 1 if fraud else -1
        payment = {"id": f"P{i:06}", "card": rng.gauss(2 * sign, 2), "device": rng.gauss(sign, 1.4)}
        score(monitor, payment, at)
        reported = at + timedelta(days=rng.uniform(2, 28))
        if fraud and reported < now:
            chargebacks[reported.date()].append([payment["id"], f"{rng.uniform(20, 220):.2f}"])
    monitor.flush()
    Path("chargebacks").mkdir(exist_ok=True)
    for day, rows in chargebacks.items():
        with Path(f"chargebacks/{day}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["Payment ID", "Amount"], *rows])


app = Starlette(routes=[Route("/score", score_request, methods=["POST"])], lifespan=lifespan)
uvicorn.run(app, port=int(sys.argv[1]) if sys.argv[1:] else 8000, access_log=False)
