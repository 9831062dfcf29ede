from Testing.scene_fixtures import reopen, scene, workspace  # noqa: F401
