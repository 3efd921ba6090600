"""Drives SuperLoop with the official A2A SDK, and leaves a receipt in $ROOT."""

import asyncio
import json
import os
import sys
from pathlib import Path

from a2a.client import A2ACardResolver, A2AClientError, ClientConfig, create_client
from a2a.helpers import get_data_parts, new_data_message, new_text_message
from a2a.types import CancelTaskRequest, GetTaskRequest, ListTasksRequest, Role, SendMessageRequest
from a2a.types import SubscribeToTaskRequest, TaskState
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError, UnsupportedOperationError
from httpx2 import AsyncClient
from pytest import raises

ROOT = Path(os.environ["ROOT"])


def state(it):
    return TaskState.Name(it.status.state).removeprefix("TASK_STATE_")


async def send(client, message):
    return [event async for event in client.send_message(SendMessageRequest(message=message))]


def start(name, goal="Make the answer 42"):
    outline = {"goal": goal, "verify": ["grep -qx 42 answer"]}
    return new_data_message({"name": name, "outline": outline, "limits": {"maxAttempts": 2}}, role=Role.ROLE_USER)


def rule(ruling, task):
    digest = get_data_parts(task.status.message.parts)[0]["digest"]
    return new_text_message(f"{ruling} {digest}", task_id=task.id, context_id=task.context_id, role=Role.ROLE_USER)


async def main(url, runner, owner):
    card = await A2ACardResolver(AsyncClient(), url).get_agent_card()
    assert card.capabilities.streaming and card.security_schemes["token"].http_auth_security_scheme.scheme == "Bearer"

    def connect(token, streaming):
        http = AsyncClient(headers={"authorization": f"Bearer {token}"}, timeout=60)
        return create_client(card, ClientConfig(httpx_client=http, streaming=streaming))

    runner, owner = await connect(runner, False), await connect(owner, True)

    async def held(*args):
        [sent] = await send(runner, start(*args))
        assert state(sent.task) == "INPUT_REQUIRED", sent
        return sent.task

    task = await held("job")
    with raises(A2AClientError, match="403"):
        await send(runner, rule("approve", task))
    first, *updates, last = await send(owner, rule("approve", task))
    assert (state(first.task), state(last.status_update)) == ("WORKING", "COMPLETED"), (first, last)
    [receipt] = [it.artifact_update.artifact for it in updates if it.artifact_update.artifact.name == "receipt"]
    (ROOT / "receipt.json").write_text(json.dumps(get_data_parts(receipt.parts)[0]))
    assert receipt in (await runner.get_task(GetTaskRequest(id=task.id))).artifacts
    with raises(TaskNotCancelableError):
        await runner.cancel_task(CancelTaskRequest(id=task.id))
    with raises(UnsupportedOperationError):
        await send(owner, rule("approve", task))
    with raises(TaskNotFoundError):
        await runner.get_task(GetTaskRequest(id="none"))

    following = asyncio.create_task(send(owner, start("slow", "Take your time")))
    while not (ROOT / "begun").exists():
        await asyncio.sleep(0.02)
    subscription = owner.subscribe(SubscribeToTaskRequest(id="slow"))
    assert state((await anext(subscription)).task) == "WORKING"
    assert state(await runner.cancel_task(CancelTaskRequest(id="slow"))) == "CANCELED"
    for events in await following, [event async for event in subscription]:
        assert state(events[-1].status_update) == "CANCELED", events

    await send(owner, rule("reject", await held("unwanted")))
    await runner.cancel_task(CancelTaskRequest(id=(await held("dropped")).id))
    listed = {task.id: state(task) for task in (await runner.list_tasks(ListTasksRequest())).tasks}
    assert listed == {"job": "COMPLETED", "slow": "CANCELED", "unwanted": "REJECTED", "dropped": "CANCELED"}, listed


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), 90))
