"""One agent, as a plain endpoint, an MCP tool and an A2A agent, the last two on the official SDKs.

It keeps its order in $ROOT/ROLE.order and answers with $ROOT/ROLE.answer. While that is empty, an A2A task works on.
"""

import json
import os
import socket
from pathlib import Path

import uvicorn
from a2a.helpers import get_data_parts, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, AgentInterface
from mcp.server import MCPServer
from starlette.responses import Response

ROOT = Path(os.environ["ROOT"])
listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
mcp = MCPServer("agent", log_level="ERROR")


def play(order):
    (ROOT / f"{order['role']}.order").write_text(json.dumps(order))
    return (ROOT / f"{order['role']}.answer").read_text()


async def plain(request):
    return Response(play(await request.json()))


@mcp.tool()
def work(role: str, brief: str, files: dict[str, str | None]) -> str:
    return play({"role": role, "brief": brief, "files": files})


class Executor(AgentExecutor):
    async def execute(self, context, queue):
        await queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)
        await task.start_work()
        if answer := play(get_data_parts(context.message.parts)[0]):
            await task.add_artifact([new_text_part(answer)])
            await task.complete()

    async def cancel(self, context, queue):
        (ROOT / "cancelled").write_text("yes\n")
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


interface = AgentInterface(url=f"{url}/a2a", protocol_binding="JSONRPC", protocol_version="1.0")
card = AgentCard(name="agent", supported_interfaces=[interface])
app = mcp.streamable_http_app()
app.add_route("/plain", plain, ["POST"])
app.routes.extend(create_agent_card_routes(card))
app.routes.extend(create_jsonrpc_routes(DefaultRequestHandler(Executor(), InMemoryTaskStore(), card), "/a2a"))


async def guarded(scope, receive, send):
    is_known = scope["type"] != "http" or (b"authorization", b"Bearer open-sesame-1234") in scope["headers"]
    await (app if is_known else Response("Who are you?", 401))(scope, receive, send)


print(url, flush=True)
uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([listener])
