"""Drives SuperLoop with the official MCP SDK."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

OUTLINE = {"goal": "Make the answer 42", "verify": ["grep -qx 42 answer || { echo It is $(cat answer); false; }"]}


async def call(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, (tool, result)
    return result.structured_content


async def refusal(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, (tool, result)
    return json.loads(result.content[0].text)["error"]["code"]


async def tools(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def start_held(client, **start):
    assert {"approve_plan", "reject_plan"}.isdisjoint(await tools(client))
    id = (await call(client, "start_goal", outline=OUTLINE, **start))["id"]
    held = await call(client, "wait_for_loop", id=id)
    assert (held["outcome"], held["attempts"]) == ("needs-human", 0), held
    assert await refusal(client, "approve_plan", id=id, digest=held["digest"]) == "forbidden"
    return id, held["digest"]


async def http(url, *tokens):
    def connect(token, mode):
        client = httpx2.AsyncClient(headers={"authorization": f"Bearer {token}"}, timeout=60)
        return Client(streamable_http_client(f"{url}/mcp", http_client=client), mode=mode)

    for mode, version in ("legacy", "2025-11-25"), ("auto", "2026-07-28"):
        async with connect(tokens[0], mode) as runner, connect(tokens[1], mode) as owner:
            assert runner.protocol_version == version, runner.protocol_version
            id, digest = await start_held(runner, name=mode)
            assert "approve_plan" in await tools(owner)
            assert len((await owner.list_tools()).model_dump_json(by_alias=True, exclude_none=True)) < 12_000
            assert digest in json.dumps((await call(owner, "get_loop", id=id))["report"])
            await call(runner, "send_guidance", id=id, text="Be brief")
            await call(owner, "approve_plan", id=id, digest=digest)
            done = await call(runner, "wait_for_loop", id=id)
            assert (done["outcome"], done["branch"]) == ("proven", f"superloop/{mode}"), done
            assert "+42" in json.dumps(await call(runner, "get_diff", id=id))
            assert id in [it["id"] for it in (await call(runner, "list_loops"))["loops"]]
            assert (await call(runner, "get_loop", id=id))["outcome"] == "proven"
            assert await call(runner, "list_lessons") == {"lessons": []}
            assert await refusal(runner, "get_loop", id="none") == "not-found"
            assert await refusal(runner, "get_loop", name=id) == "invalid"


async def stdio():
    loopctl = os.environ["LOOPCTL"]
    async with Client(StdioServerParameters(command=loopctl, args=["mcp"], env=dict(os.environ))) as client:
        id, digest = await start_held(client, name="job", selfWork=True)
        early = await client.call_tool("run_gate", {"id": id})
        assert early.is_error or early.structured_content["attempts"] == 0, early
        # The human approves at a terminal, before any work is done.
        approved = subprocess.run([loopctl, "run", "--resume", id, "--approve", digest], capture_output=True, text=True)
        assert approved.returncode in (2, 3), approved

        Path("answer").write_text("43\n")
        failed = await call(client, "run_gate", id=id)
        assert failed["outcome"] == "not-proven", (failed, approved)
        assert "It is 43" in json.dumps(await call(client, "get_logs", id=id))
        Path("answer").write_text("42\n")
        passed = await call(client, "run_gate", id=id)
        assert passed["outcome"] == "proven", passed
        assert await refusal(client, "verify") == "untrusted"
        subprocess.run([loopctl, "hook", "install", "claude", "--verify", *OUTLINE["verify"]], check=True)
        Path("answer").write_text("44\n")
        assert (await call(client, "verify"))["output"] == "It is 44"


asyncio.run(asyncio.wait_for({"http": http, "stdio": stdio}[sys.argv[1]](*sys.argv[2:]), 90))
