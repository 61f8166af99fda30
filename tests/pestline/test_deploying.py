import tomllib

from testbed.site import CHECKOUT, Site


def test_any_command_works_on_the_workspace_that_is_named(first_night, site):
    root, named = first_night.root, f"PESTLINE_WORKSPACE={first_night.root}"
    for words in (
        ["pestline", "--workspace", root, "log"],
        ["pestline", "log", f"--workspace={root}"],
        ["env", named, "pestline", "log"],
    ):
        assert "model-v1" in site.command(*words).stdout
    assert "is no workspace" in site.pestline("log", "--workspace", "uploads", fails=True).stderr


def test_the_version_is_the_packages(tmp_path):
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    assert Site(tmp_path).pestline("--version").stdout == f"pestline {version}\n"


def test_dvclive_posts_nothing_though_the_user_is_logged_in_to_studio(tmp_path):
    script = "import training, dvclive; print(dvclive.Live(save_dvc_exp=False)._dvc_studio_config)"
    login = "DVC_STUDIO_TOKEN=a", "DVC_STUDIO_REPO_URL=b", "DVC_STUDIO_URL=http://127.0.0.1:9"
    assert Site(tmp_path).command("env", *login, "python", "-c", script).stdout == "{}\n"
