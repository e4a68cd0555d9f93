"""APEBench's default Burgers ResNet, in APEBench's own environment: python apebench_run.py FILE

It writes the scenario's data, the CPU seconds of the training alone, and the score.
"""

import sys
import time

import apebench
import jax
import numpy as np

scenario = apebench.scenarios.difficulty.Burgers()
first, second = jax.random.split(jax.random.PRNGKey(0))
network = {"task_config": "predict", "network_config": "Res;26;8;relu"}
stepper = scenario.get_neural_stepper(**network, key=first)
trainer = scenario.get_trainer(train_config="one")
start = time.process_time()
stepper = jax.block_until_ready(trainer(stepper, second, record_loss_every=100)[0])
seconds = time.process_time() - start
errors = scenario.perform_tests(stepper, remove_singleton_axis=True)["mean_nRMSE"][0, :100]
np.savez(
    sys.argv[1],
    train=scenario.get_train_data(),
    test=scenario.get_test_data(),
    seconds=seconds,
    score=np.exp(np.log(errors).mean()),
)
