//! The checks that sellers run on themselves.

use super::App;
use super::caller::Caller;
use super::error::{Error, ErrorKind, Result};
use crate::selfcheck::SelfCheckError;
use crate::selfcheck::ownership::{ChallengeInput, OwnershipChallenge, OwnershipProof, ProofInput};
use crate::selfcheck::repo::{RepoCheckInput, RepoReadiness};
use crate::selfcheck::x402::{Measurement, X402CheckInput};

impl App {
    pub async fn ownership_challenge(
        &self,
        caller: Caller,
        input: ChallengeInput,
    ) -> Result<OwnershipChallenge> {
        self.offers_ownership()?;
        let _ticket = self.admission.challenges.admit(caller).await?;
        Ok(self.parts.prover()?.challenge(&input)?)
    }

    pub async fn ownership_proof(
        &self,
        caller: Caller,
        input: ProofInput,
    ) -> Result<OwnershipProof> {
        self.offers_ownership()?;
        let _ticket = self.admission.proofs.admit(caller).await?;
        Ok(self.parts.prover()?.verify(&input).await?)
    }

    pub async fn x402_self_check(
        &self,
        caller: Caller,
        input: X402CheckInput,
    ) -> Result<Measurement> {
        self.offers_x402_self_check()?;
        let _ticket = self.admission.x402_self_checks.admit(caller).await?;
        Ok(self.parts.x402_checker()?.check(&input).await?)
    }

    pub async fn repo_self_check(
        &self,
        caller: Caller,
        input: RepoCheckInput,
    ) -> Result<RepoReadiness> {
        self.offers_repo_self_check()?;
        let _ticket = self.admission.repo_self_checks.admit(caller).await?;
        let checker = self.parts.repo_checker()?.ok_or_else(no_access_to_github)?;
        Ok(checker.check(&input).await?)
    }

    pub fn offers_ownership(&self) -> Result<()> {
        switch(
            self.config.selfcheck.ownership,
            "ownership proofs are switched off by selfcheck.ownership",
        )
    }

    pub fn offers_x402_self_check(&self) -> Result<()> {
        switch(
            self.config.selfcheck.x402,
            "the x402 check is switched off by selfcheck.x402",
        )
    }

    pub fn offers_repo_self_check(&self) -> Result<()> {
        switch(
            self.config.selfcheck.repo,
            "the repository check is switched off by selfcheck.repo",
        )?;
        self.parts
            .repo_checker()?
            .map(drop)
            .ok_or_else(no_access_to_github)
    }
}

fn switch(is_on: bool, why_not: &str) -> Result<()> {
    match is_on {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::SwitchedOff, why_not)),
    }
}

fn no_access_to_github() -> Error {
    let why = "the repository check is off until CRA_CHECK_GITHUB_TOKEN \
        or selfcheck.repo_anonymous is set";
    Error::new(ErrorKind::SwitchedOff, why)
}

impl From<SelfCheckError> for Error {
    fn from(error: SelfCheckError) -> Self {
        match error {
            SelfCheckError::BadInput(_) => Self::bad_request(error),
            SelfCheckError::NotFound(_) => Self::not_found(error),
            SelfCheckError::Limited(why, wait) => Self::limited(why, wait),
            SelfCheckError::Unreadable(_) => Self::new(ErrorKind::Upstream, error),
        }
    }
}
