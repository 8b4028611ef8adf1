"""Pure functions that train any Flax module under any objective, and the loop built from them.

On one device:

    parts = module, objective, scale
    state = training.init_state(*parts, optimizer, batches[0].inputs)
    train_step = jax.jit(training.make_train_step(*parts, optimizer))
    for batch in batches:
        state, loss = train_step(state, batch)
    jax.jit(training.make_predict_step(*parts))(state.variables, pictures).age

On several, with `data.batches(..., devices=jax.device_count())`, only the step changes:

    step = training.make_train_step(*parts, optimizer, axis_name="batch")
    mesh = jax.sharding.Mesh(jax.devices(), "batch")
    train_step = jax.jit(jax.shard_map(step, mesh=mesh, in_specs=(P(), P("batch")), out_specs=P()))
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
