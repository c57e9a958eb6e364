"""Two agents of the OpenAI Agents SDK, with a handoff. Their model is scripted."""

from agents import Agent, RunConfig, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from existing.orders import ANSWER, CALLS, check_policy, refund, show
from pytest_ratchet.integrations.openai_agents import attach

billing = Agent("Billing", tools=[function_tool(check_policy), function_tool(refund)])
triage = Agent("Triage", handoffs=[billing])
attach(triage, reads=["check_policy"])


def ask(request: str) -> str:
    calls = [("transfer_to_billing", {}), *CALLS]
    script = [[function_call(name, arguments, call_id=name)] for name, arguments in calls]
    model = ScriptedModel([*script, [assistant_message(ANSWER)]])
    config = RunConfig(model=model, tracing_disabled=True)
    return Runner.run_sync(triage, request, run_config=config).final_output


if __name__ == "__main__":
    show(ask)
