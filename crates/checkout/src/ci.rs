//! The files that tell a CI service what to run. Whoever pushes a change to one runs code with CI's secrets.

use crate::Checkout;

/// Files and folders, from the top of a repository.
const CI_PATHS: &str = ".github/workflows .github/actions .gitea/workflows .forgejo/workflows .gitlab-ci.yml .gitlab/ci \
    .circleci .buildkite .ci .semaphore .teamcity .tekton .builds .woodpecker .woodpecker.yml .woodpecker.yaml \
    .azure-pipelines azure-pipelines.yml azure-pipelines.yaml bitbucket-pipelines.yml Jenkinsfile .travis.yml .drone.yml \
    .cirrus.yml .cirrus.star appveyor.yml .appveyor.yml cloudbuild.yml cloudbuild.yaml buildspec.yml buildspec.yaml";

/// Whether a change at `path`, from the top of its repository, is one to CI's files. So is a change to a link or a
/// submodule in the place of a folder above them.
pub fn is_ci_path(path: &str) -> bool {
    let is_same = |(name, own): (&str, &str)| name.eq_ignore_ascii_case(own);
    CI_PATHS.split(' ').any(|own| path.split('/').zip(own.split('/')).all(is_same))
}

impl Checkout {
    /// Whether the index or the working tree has a change to CI's files that is not committed. `None` if git cannot tell.
    pub fn has_uncommitted_ci_change(&self) -> Option<bool> {
        let finds_any = |command: &str| {
            let arguments: Vec<&str> = command.split(' ').chain(["--"]).chain(CI_PATHS.split(' ')).collect();
            self.git(&arguments, "").map(|found| !found.is_empty())
        };
        if finds_any("ls-files --others --exclude-standard --exclude=.DS_Store")? {
            return Some(true);
        }
        // git would put a changed file through the repository's filters to compare it.
        let tracked: Vec<_> =
            CI_PATHS.split(' ').flat_map(|path| self.tracked(&self.root.join(path))).collect();
        if tracked.iter().any(|file| !self.is_clean(file)) {
            return Some(true);
        }
        // Before the first commit there is no `HEAD`, and all that is tracked is new.
        finds_any("diff-index --cached --name-only --no-renames HEAD").or_else(|| {
            let is_unborn = self.git(&["cat-file", "--batch-check"], "HEAD\n")?.ends_with("missing\n");
            is_unborn.then_some(!tracked.is_empty())
        })
    }
}
