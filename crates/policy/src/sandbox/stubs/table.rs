//! Which programs have a stub, and what each gets outside the sandbox.

use crate::sandbox::need::Use;

/// Lists have spaces between their items.
#[derive(Debug)]
pub struct Program {
    pub(super) names: &'static str,
    /// The uses that cannot work confined.
    pub(super) needs: &'static [Use],
    /// Those of them that no stub serves.
    pub(super) unserved: &'static [Use],
    pub(super) why_unserved: &'static str,
    /// It has no credentials, and needs its stub only for a host that the sandbox closes.
    pub(crate) is_for_closed_hosts: bool,
    /// Its credentials and settings, from the home folder.
    pub(super) reads: &'static str,
    /// The same, where it must also write, as for a cache of tokens.
    pub(super) writes: &'static str,
    /// Globs for the person's variables that it gets.
    pub(super) variables: &'static str,
    /// More of those, which name its settings or a program.
    pub(super) pointers: &'static str,
    /// More of those, which the line itself may set. Rules see them as part of the command.
    pub(super) choices: &'static str,
}

const ANY: Program = Program {
    names: "",
    needs: &[("", "")],
    unserved: &[],
    why_unserved: "changes its settings, runs other programs, or could give its credentials away",
    is_for_closed_hosts: false,
    reads: "",
    writes: "",
    variables: "",
    pointers: "",
    choices: "",
};

const TOOLS_OF_KUBERNETES: &str =
    "-s|--server|--kubeconfig|--kuberc|--kube-apiserver|--cache-dir|--profile|-v|--v|--post-renderer";

#[rustfmt::skip]
pub(super) static PROGRAMS: [Program; 14] = [
    // Its config is read-only in the sandbox. Every other use runs there, and so do the hooks of these.
    Program { names: "git",
        needs: &[("push|fetch|pull|ls-remote|clone|lfs pull|lfs push|lfs fetch|submodule update|submodule add", ""),
                 ("remote show|remote update|remote prune|remote set-head", ""),
                 ("remote add|remote set-url|remote rename|remote remove|remote rm", ""),
                 ("branch", "-m|-M|--move|-c|-C|--copy|-u|--set-upstream-to|--unset-upstream|-t|--track"),
                 ("config", "!-l|--list|--get|--get-all|--get-regexp")],
        unserved: &[("lfs|submodule", ""), ("", "--recurse-submodules|--stdin|--repo|--signed|--namespace|--edit-description"),
                    ("config", "--global|--system|--worktree|-f|--file|-e|--edit|--rename-section|--remove-section")],
        why_unserved: "works on files that confined code can change, or on settings outside the repository",
        reads: ".git-credentials .config/git/credentials .netrc .config/gh .config/glab-cli", writes: ".ssh",
        variables: "SSH_AUTH_SOCK GIT_SSH_VARIANT GIT_SSL_NO_VERIFY GCM_* VSCODE_GIT_* GIT_DIR GIT_WORK_TREE",
        pointers: "GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS SSH_ASKPASS GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_SSL_CAINFO GH_CONFIG_DIR", ..ANY },
    Program { names: "gh",
        unserved: &[("auth login|auth logout|auth refresh|auth switch|auth setup-git|auth git-credential|config|alias|extension|ext|codespace|cs", ""),
                    ("pr checkout|co|repo clone|repo fork|repo sync|repo create|repo set-default|gist clone|issue develop", "")],
        reads: ".config/gh", variables: "GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN GH_HOST",
        pointers: "GH_CONFIG_DIR", choices: "GH_REPO", ..ANY },
    Program { names: "glab",
        unserved: &[("auth login|auth logout|auth git-credential|config|alias|mr checkout|repo clone|repo fork|repo create|stack", "")],
        writes: ".config/glab-cli", variables: "GITLAB_* GL_HOST", pointers: "GLAB_CONFIG_DIR", ..ANY },
    Program { names: "ssh scp", needs: &[("", "!-V")], writes: ".ssh", variables: "SSH_AUTH_SOCK KRB5CCNAME", pointers: "SSH_ASKPASS", ..ANY },
    Program { names: "docker",
        unserved: &[("run|create|build|buildx|builder|bake|compose|stack|login|context create|context update|context use|plugin", ""),
                    ("container run|container create|image build", ""), ("", "-H|--host|--config")],
        why_unserved: "has the daemon obey files that the agent can edit",
        reads: ".docker", variables: "DOCKER_*", pointers: "DOCKER_CONFIG DOCKER_CERT_PATH", ..ANY },
    // A cluster's credentials mostly come from its cloud's own program.
    Program { names: "kubectl oc",
        unserved: &[("proxy|port-forward|edit|plugin|krew|login|config set*|config use-context|config unset|config delete-*", ""), ("", TOOLS_OF_KUBERNETES)],
        reads: ".kube .aws .minikube", writes: ".kube/cache .aws/sso .aws/cli .config/gcloud .azure", variables: "AWS_* CLOUDSDK_*",
        pointers: "KUBECONFIG AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE CLOUDSDK_CONFIG", choices: "AWS_PROFILE", ..ANY },
    Program { names: "helm", needs: &[("install|upgrade|uninstall|delete|rollback|list|ls|status|history|get|push|repo", "")],
        unserved: &[("install|upgrade|push|repo add|repo update|repo remove", ""), ("", TOOLS_OF_KUBERNETES)],
        reads: ".kube .aws .minikube .config/helm", writes: ".kube/cache .aws/sso .aws/cli .config/gcloud .azure", variables: "AWS_* CLOUDSDK_* HELM_*",
        pointers: "KUBECONFIG AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE CLOUDSDK_CONFIG", choices: "AWS_PROFILE", ..ANY },
    Program { names: "aws",
        unserved: &[("configure set|configure import|configure sso|sso login|eks update-kubeconfig|ssm start-session", ""), ("", "--endpoint-url|--debug|--ca-bundle|--no-verify-ssl")],
        reads: ".aws", writes: ".aws/sso .aws/cli", variables: "AWS_*", pointers: "AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE",
        choices: "AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION", ..ANY },
    Program { names: "gcloud gsutil",
        unserved: &[("config set|config unset|components|init|auth login|* ssh|* scp|* * ssh|* deploy|builds submit|container clusters get-credentials", ""),
                    ("", "--flags-file|--log-http|-D|-DD|-d|-o")],
        reads: ".boto", writes: ".config/gcloud", variables: "CLOUDSDK_* GOOGLE_*", pointers: "CLOUDSDK_CONFIG CLOUDSDK_PYTHON GOOGLE_APPLICATION_CREDENTIALS",
        choices: "CLOUDSDK_CORE_PROJECT", ..ANY },
    Program { names: "az", unserved: &[("login|config|configure|extension|rest|ssh|bicep|aks get-credentials", ""), ("", "--debug")],
        writes: ".azure", variables: "AZURE_*", pointers: "AZURE_CONFIG_DIR", ..ANY },
    Program { names: "curl wget", is_for_closed_hosts: true, pointers: "CURL_HOME WGETRC", ..ANY },
    Program { names: "systemctl journalctl launchctl", unserved: &[("edit|link|enable|load|bootstrap|submit|asuser|bsexec", ""), ("", "-H|--host|-M|--machine")], ..ANY },
    Program { names: "brew", needs: &[("info|search|outdated|services list", "")], writes: ".cache/Homebrew Library/Caches/Homebrew", variables: "HOMEBREW_*", ..ANY },
    // Rules of askgate's own deny an agent every use that changes something.
    Program { names: "askgate", unserved: &[("doctor", ""), ("", "--db|--policy")], why_unserved: "needs more than askgate's own files", pointers: "ASKGATE_HOME", ..ANY },
];
