import pytest


@pytest.fixture
def make_model(task, tiny):
    """Return a factory of untrained models, by default one seed of PPO-HER on `task`."""

    def build_model(task=task, name="ppo_her", seeds=(0,), **overrides):
        agent = tiny(name, **overrides)
        return agent.build_model(
            agent.make_env(task, agent.compute_observations(task), list(seeds), "cpu")
        )

    return build_model
