//! Sign-in at a mock OpenID provider, whose answers each test can spoil. `tests/e2e` signs in at a real one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};
use ring::hmac;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::rig::{RUNTIME, Reply, Server};
use crate::support::Sandbox;

const SECRET: &str = "a secret: 100%";
const ALGORITHMS: [&str; 12] = [
    "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA", "HS256", "HS384",
    "HS512",
];

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

struct Keys {
    rsa: RsaKeyPair,
    p256: EcdsaKeyPair,
    p384: EcdsaKeyPair,
    ed25519: Ed25519KeyPair,
}

impl Keys {
    fn new() -> Self {
        let random = SystemRandom::new();
        let on_curve = |curve| {
            let key = EcdsaKeyPair::generate_pkcs8(curve, &random).unwrap();
            EcdsaKeyPair::from_pkcs8(curve, key.as_ref(), &random).unwrap()
        };
        Self {
            // ring cannot generate an RSA key. This one was made for these tests, and guards nothing.
            rsa: RsaKeyPair::from_pkcs8(include_bytes!("sso-test-key.der")).unwrap(),
            p256: on_curve(&signature::ECDSA_P256_SHA256_FIXED_SIGNING),
            p384: on_curve(&signature::ECDSA_P384_SHA384_FIXED_SIGNING),
            ed25519: Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap(),
        }
    }

    fn public(&self) -> Value {
        let point = |curve: &str, key: &EcdsaKeyPair| {
            let both = &key.public_key().as_ref()[1..];
            let (x, y) = both.split_at(both.len() / 2);
            json!({ "kid": curve, "kty": "EC", "crv": curve, "x": encode(x), "y": encode(y) })
        };
        let rsa = RsaPublicKeyComponents::<Vec<u8>>::from(self.rsa.public());
        json!([
            { "kid": "RSA", "kty": "RSA", "n": encode(rsa.n), "e": encode(rsa.e) },
            point("P-256", &self.p256),
            point("P-384", &self.p384),
            { "kid": "Ed25519", "kty": "OKP", "crv": "Ed25519", "x": encode(self.ed25519.public_key()) },
            { "kty": "of the future" },
        ])
    }

    fn sign(&self, header: &Value, claims: &Value, secret: &str) -> String {
        let message = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let (bytes, random) = (message.as_bytes(), SystemRandom::new());
        let by_secret = |hash| encode(hmac::sign(&hmac::Key::new(hash, secret.as_bytes()), bytes));
        let by_rsa = |padding: &'static dyn signature::RsaEncoding| {
            let mut signed = vec![0; self.rsa.public().modulus_len()];
            self.rsa.sign(padding, &random, bytes, &mut signed).unwrap();
            encode(signed)
        };
        let signed = match header["alg"].as_str().unwrap() {
            "RS256" => by_rsa(&signature::RSA_PKCS1_SHA256),
            "RS384" => by_rsa(&signature::RSA_PKCS1_SHA384),
            "RS512" => by_rsa(&signature::RSA_PKCS1_SHA512),
            "PS256" => by_rsa(&signature::RSA_PSS_SHA256),
            "PS384" => by_rsa(&signature::RSA_PSS_SHA384),
            "PS512" => by_rsa(&signature::RSA_PSS_SHA512),
            "ES256" => encode(self.p256.sign(&random, bytes).unwrap()),
            "ES384" => encode(self.p384.sign(&random, bytes).unwrap()),
            "EdDSA" => encode(self.ed25519.sign(bytes)),
            "HS256" => by_secret(hmac::HMAC_SHA256),
            "HS384" => by_secret(hmac::HMAC_SHA384),
            "HS512" => by_secret(hmac::HMAC_SHA512),
            _ => String::new(),
        };
        format!("{message}.{signed}")
    }
}

/// The provider's side of a sign-in.
#[derive(Default)]
struct Exchange {
    /// The content type and the body for each path.
    answers: HashMap<&'static str, (&'static str, String)>,
    /// The `Authorization` header and the body that each path was sent.
    requests: HashMap<String, (String, String)>,
}

async fn answer(
    State(exchange): State<Arc<Mutex<Exchange>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Result<([(&'static str, &'static str); 1], String), StatusCode> {
    let mut exchange = exchange.lock().unwrap();
    let authorization = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
    exchange.requests.insert(uri.path().into(), (authorization.into(), body));
    let (kind, body) = exchange.answers.get(uri.path()).cloned().ok_or(StatusCode::NOT_FOUND)?;
    Ok(([("content-type", kind)], body))
}

struct Team {
    server: Server,
    issuer: String,
    keys: Keys,
    exchange: Arc<Mutex<Exchange>>,
}

/// A sign-in's answer, and the parameters with which the person was sent to the provider.
struct SignIn {
    reply: Reply,
    parameters: HashMap<String, String>,
}

impl Team {
    fn new(secret: Option<&str>) -> Self {
        Self::with(secret, &[])
    }

    fn with(secret: Option<&str>, more_flags: &[&str]) -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let issuer = format!("http://{}", listener.local_addr().unwrap());
        let exchange = Arc::default();
        let routes = axum::Router::new().fallback(answer).with_state(Arc::clone(&exchange));
        RUNTIME.spawn(axum::serve(listener, routes).into_future());

        let folder = Sandbox::new();
        let file = secret.map(|secret| folder.write("secret", secret));
        let mut flags =
            vec!["--oidc-issuer", &issuer, "--oidc-client-id", "askgate", "--oidc-allow", "@example.com"];
        flags.extend(more_flags);
        flags.extend(file.iter().flat_map(|file| ["--oidc-secret-file", file.to_str().unwrap()]));
        Self { server: Server::start(&flags), issuer, keys: Keys::new(), exchange }
    }

    /// Signs Dana in. Each change replaces a part of what the provider would say, and `null` removes the part.
    fn sign_in(&self, changes: &[(&str, Value)]) -> SignIn {
        let (issuer, now) = (&self.issuer, jiff::Timestamp::now().as_second());
        let script = |nonce: &str| {
            let mut script = json!({
                "metadata": {
                    "issuer": issuer, "jwks_uri": format!("{issuer}/keys"),
                    "authorization_endpoint": format!("{issuer}/authorize?tenant=1"),
                    "token_endpoint": format!("{issuer}/token"), "userinfo_endpoint": format!("{issuer}/info"),
                    "response_types_supported": ["code"], "subject_types_supported": ["public"],
                    "id_token_signing_alg_values_supported": ALGORITHMS, "scopes_supported": ["openid"],
                },
                "keys": self.keys.public(),
                "secret": SECRET,
                "header": { "alg": "RS256" },
                "token": {
                    "iss": issuer, "aud": "askgate", "sub": "1", "iat": now, "exp": now + 600, "nonce": nonce,
                    "email": "dana@example.com", "email_verified": true,
                },
                "info": { "iss": issuer, "aud": "askgate", "sub": "1", "groups": ["ops"] },
            });
            for (pointer, value) in changes {
                let (parent, name) = pointer.rsplit_once('/').unwrap();
                let parent = script.pointer_mut(parent).unwrap().as_object_mut().unwrap();
                parent.insert(name.into(), value.clone());
                parent.retain(|_, value| !value.is_null());
            }
            script
        };
        let (api, mut parameters) = (self.server.api(""), HashMap::new());
        self.play(&script(""));
        let mut reply = api.call("POST /sign-in/oidc", Value::Null);
        if let Some(url) = reply.body["url"].as_str() {
            parameters = Url::parse(url).unwrap().query_pairs().into_owned().collect();
            assert_eq!(reply.body["state"], parameters["state"]);
            self.play(&script(&parameters["nonce"]));
            let form = json!({ "code": "a code", "verifier": reply.body["verifier"], "device": "phone" });
            reply = api.call("POST /sign-in/oidc/code", form);
        }
        SignIn { reply, parameters }
    }

    fn play(&self, script: &Value) {
        let sign = |claims| self.keys.sign(&script["header"], claims, script["secret"].as_str().unwrap());
        let mut id_token = sign(&script["token"]);
        if script["alters_token"] == true {
            let mut altered = script["token"].clone();
            altered["email"] = json!("lee@example.com");
            id_token = id_token.replace(&encode(script["token"].to_string()), &encode(altered.to_string()));
        }
        let plain = |body: &Value| ("application/json", body.to_string());
        let info = match script["signs_info"].as_bool() {
            Some(true) => ("application/jwt", sign(&script["info"])),
            _ => plain(&script["info"]),
        };
        self.exchange.lock().unwrap().answers = HashMap::from([
            ("/.well-known/openid-configuration", plain(&script["metadata"])),
            ("/keys", plain(&json!({ "keys": script["keys"] }))),
            (
                "/token",
                plain(&json!({ "id_token": id_token, "access_token": "access", "token_type": "Bearer" })),
            ),
            ("/info", info),
        ]);
    }

    fn request_to(&self, path: &str) -> (String, HashMap<String, String>) {
        let (authorization, body) = self.exchange.lock().unwrap().requests[path].clone();
        (authorization, form_urlencoded::parse(body.as_bytes()).into_owned().collect())
    }

    /// The groups with which Dana is signed in.
    #[track_caller]
    fn admits(&self, changes: &[(&str, Value)]) -> Value {
        let reply = self.sign_in(changes).reply;
        assert_eq!(reply.status, 200, "{changes:?}: {}", self.server.process.log());
        let me = self.server.api(reply.body["token"].as_str().unwrap()).get("/me").ok();
        assert_eq!(me["owner"], "dana@example.com");
        me["groups"].clone()
    }

    #[track_caller]
    fn refuses(&self, changes: &[(&str, Value)], cause: &str) {
        assert_eq!(self.sign_in(changes).reply.status, 502, "{changes:?}");
        let log = self.server.process.log();
        assert!(log.lines().last().unwrap().contains(cause), "{changes:?}: {cause:?} in {log}");
    }
}

#[test]
fn the_code_is_spent_with_its_verifier_and_the_escaped_secret() {
    let team = Team::new(Some(SECRET));
    let SignIn { reply, parameters } = team.sign_in(&[]);
    reply.ok();
    let redirect = format!("{}/", team.server.process.url);
    let names = ["tenant", "response_type", "client_id", "redirect_uri", "scope", "code_challenge_method"];
    let expected = ["1", "code", "askgate", &redirect, "openid email profile", "S256"];
    assert_eq!(names.map(|name| &parameters[name]), expected);

    let (authorization, form) = team.request_to("/token");
    assert_eq!(authorization, format!("Basic {}", BASE64_STANDARD.encode("askgate:a+secret%3A+100%25")));
    let sent = ["grant_type", "code", "redirect_uri"].map(|name| &form[name]);
    assert_eq!(sent, ["authorization_code", "a code", &redirect]);
    assert_eq!(encode(digest(&SHA256, form["code_verifier"].as_bytes())), parameters["code_challenge"]);
    assert_eq!(team.request_to("/info").0, "Bearer access");

    let next = team.sign_in(&[("/metadata/scopes_supported", json!(["openid", "groups"]))]).parameters;
    assert_eq!(next["scope"], "openid email profile groups");
    assert!(["state", "nonce", "code_challenge"].iter().all(|name| next[*name] != parameters[*name]));
}

#[test]
fn a_client_without_a_secret_names_itself_and_takes_no_token_signed_with_one() {
    let team = Team::new(None);
    team.admits(&[]);
    let (authorization, form) = team.request_to("/token");
    assert_eq!((authorization.as_str(), form["client_id"].as_str()), ("", "askgate"));
    team.refuses(&[("/header/alg", json!("HS256")), ("/secret", json!(""))], "the server has none");
}

#[test]
fn each_algorithm_admits_a_signed_token_and_no_altered_one() {
    let team = Team::new(Some(SECRET));
    for algorithm in ALGORITHMS {
        let signed = ("/header/alg", json!(algorithm));
        team.refuses(&[signed.clone(), ("/alters_token", json!(true))], "InvalidSignature");
        team.admits(&[signed]);
    }
    team.refuses(&[("/header/alg", json!("HS256")), ("/secret", json!("another"))], "InvalidSignature");
    let unsigned = [
        ("/header/alg", json!("none")),
        ("/metadata/id_token_signing_alg_values_supported", json!(["none"])),
    ];
    team.refuses(&unsigned, "the ID token is not valid");
}

#[test]
fn an_id_token_must_pass_every_check() {
    let team = Team::new(Some(SECRET));
    let just_now = jiff::Timestamp::now().as_second() - 2;
    for (part, value, cause) in [
        ("/metadata/issuer", json!("https://other.example"), "calls itself"),
        ("/metadata/id_token_signing_alg_values_supported", json!(["ES256"]), "does not announce"),
        ("/header/typ", json!("at+jwt"), "another kind of token"),
        ("/header/cty", json!("JWT"), "another kind of token"),
        ("/header/crit", json!(["exp"]), "another kind of token"),
        ("/token/iss", json!("https://other.example"), "its issuer"),
        ("/token/iss", json!([team.issuer, "https://other.example"]), "its issuer"),
        ("/token/iss", Value::Null, "its issuer"),
        ("/token/aud", json!("other"), "its audience"),
        ("/token/aud", json!(["askgate", "other"]), "its audience"),
        ("/token/azp", json!("other"), "not issued to this server"),
        ("/token/aud", json!([]), "its audience"),
        ("/token/aud", Value::Null, "its audience"),
        ("/token/exp", json!(just_now), "has expired"),
        ("/token/exp", json!("never"), "no expiry"),
        ("/token/exp", Value::Null, "no expiry"),
        ("/token/iat", Value::Null, "no time of issue"),
        ("/token/nonce", json!("of another sign-in"), "its nonce"),
        ("/token/nonce", Value::Null, "its nonce"),
        ("/token/sub", Value::Null, "no subject"),
    ] {
        team.refuses(&[(part, value)], cause);
    }
    team.refuses(&[("/token/exp", json!(just_now as f64 - 0.5))], "has expired");
    team.admits(&[("/token/exp", json!(just_now as f64 + 600.5))]);
    team.admits(&[
        ("/token/aud", json!(["askgate"])),
        ("/header/typ", json!("JWT")),
        ("/header/ver", json!(1)),
    ]);
}

#[test]
fn exactly_one_of_the_providers_keys_must_fit_the_token() {
    let team = Team::new(Some(SECRET));
    let rsa = team.keys.public()[0].clone();
    let two_keys = [("/keys", json!([rsa, rsa])), ("/keys/1/kid", json!("older"))];
    team.refuses(&two_keys, "which of the provider's keys");
    team.admits(&[&two_keys[..], &[("/header/kid", json!("RSA"))]].concat());
    for change in [
        ("/header/kid", json!("unknown")),
        ("/header/kid", json!("P-256")),
        ("/keys/0/use", json!("enc")),
        ("/keys/0/alg", json!("PS256")),
    ] {
        team.refuses(&[change], "no key that fits");
    }
    let modulus = BASE64_URL_SAFE_NO_PAD.decode(rsa["n"].as_str().unwrap()).unwrap();
    let padded = encode([&[0], &modulus[..]].concat());
    team.admits(&[
        ("/keys/0/n", json!(padded)),
        ("/keys/0/use", json!("sig")),
        ("/keys/0/alg", json!("RS256")),
    ]);
}

#[test]
fn user_info_adds_claims_about_the_same_person_only() {
    let team = Team::new(Some(SECRET));
    let signed = ("/signs_info", json!(true));
    assert_eq!(team.admits(&[]), json!(["ops"]));
    assert_eq!(team.admits(&[("/token/groups", json!(["web"]))]), json!(["web"]));
    assert_eq!(team.admits(&[("/metadata/userinfo_endpoint", Value::Null)]), json!([]));
    assert_eq!(team.admits(std::slice::from_ref(&signed)), json!(["ops"]));
    team.refuses(&[("/info/sub", json!("2"))], "another person");
    team.refuses(&[signed.clone(), ("/info/sub", json!("2"))], "another person");
    team.refuses(&[signed, ("/info/aud", json!("other"))], "its audience");
    team.refuses(&[("/metadata/userinfo_endpoint", json!(format!("{}/gone", team.issuer)))], "404");
}

impl Team {
    /// The changes that give the ID token these claims in place of Dana's address.
    fn shaped(claims: Value) -> Vec<(String, Value)> {
        let own = ["email", "email_verified"].map(|name| (name.to_owned(), Value::Null));
        let all = own.into_iter().chain(claims.as_object().unwrap().clone());
        all.map(|(name, value)| (format!("/token/{name}"), value)).collect()
    }

    /// Who is signed in by an ID token with these claims and with these other changes, or why nobody is.
    fn who(&self, claims: Value, changes: &[(&str, Value)]) -> Value {
        let shaped = Self::shaped(claims);
        let all: Vec<_> =
            shaped.iter().map(|(at, value)| (at.as_str(), value.clone())).chain(changes.to_vec()).collect();
        let reply = self.sign_in(&all).reply.body;
        let Some(token) = reply["token"].as_str() else { return reply["error"].clone() };
        let me = self.server.api(token).get("/me").ok();
        json!([me["owner"], me["groups"]])
    }
}

#[track_caller]
fn says(refusal: Value, words: &str) {
    assert!(refusal.as_str().is_some_and(|refusal| refusal.contains(words)), "{refusal}");
}

#[test]
fn entra_id_vouches_for_a_members_sign_in_name_and_for_an_email_only_with_xms_edov() {
    const TENANT: &str = "aaaabbbb-0000-cccc-1111-dddd2222eeee";
    let team = Team::new(Some(SECRET));
    let who = |mut claims: Value| {
        claims["ver"] = "2.0".into();
        claims.as_object_mut().unwrap().entry("tid").or_insert(TENANT.into());
        claims["sub"] = claims["preferred_username"].clone();
        team.who(claims.clone(), &[("/info", json!({ "sub": claims["sub"], "email": claims["email"] }))])
    };
    let group = "93e8f556-8661-4955-87b6-890bc043c30f";
    let member =
        json!({ "preferred_username": "Dana@example.com", "email": "Dana@example.com", "groups": [group] });
    assert_eq!(who(member), json!(["dana@example.com", [group]]));
    assert_eq!(who(json!({ "preferred_username": "kim@example.com" }))[0], "kim@example.com");
    assert_eq!(
        who(json!({ "preferred_username": "lee@example.com", "email": "ada@example.com" }))[0],
        "lee@example.com"
    );
    let verified =
        json!({ "preferred_username": "u1@example.com", "email": "sam@example.com", "xms_edov": true });
    assert_eq!(who(verified)[0], "sam@example.com");

    let (ada, consumers) = ("ada@example.com", "9188040d-6c67-4c5b-b112-36a304b66dad");
    says(
        who(json!({ "preferred_username": ada, "email": ada, "idp": "https://sts.windows.net/other/" })),
        "not verified",
    );
    says(who(json!({ "preferred_username": ada, "email": ada, "tid": consumers })), "not verified");
    says(team.who(json!({ "preferred_username": ada, "email": ada }), &[]), "not verified");
}

#[test]
fn okta_verifies_the_address_in_the_user_info() {
    let team = Team::new(Some(SECRET));
    let token = json!({ "ver": 1, "idp": "00o1", "amr": ["pwd"], "email": "dana@example.com", "groups": ["Everyone"] });
    let info = |email: &str, is_verified: bool| {
        [("/info", json!({ "sub": "1", "email": email, "email_verified": is_verified }))]
    };
    says(team.who(token.clone(), &info("dana@example.com", false)), "not verified");
    says(team.who(token.clone(), &info("dana@other.example", true)), "not verified");
    assert_eq!(team.who(token, &info("dana@example.com", true)), json!(["dana@example.com", ["everyone"]]));
}

#[test]
fn auth0_has_a_date_as_text_and_an_issuer_that_ends_in_a_slash() {
    let team = Team::new(Some(SECRET));
    let issuer = json!(format!("{}/", team.issuer));
    let updated_at = json!("2026-03-30T15:13:40.474Z");
    team.admits(&[
        ("/metadata/issuer", issuer.clone()),
        ("/token/iss", issuer),
        ("/token/updated_at", updated_at.clone()),
        ("/info/updated_at", updated_at),
    ]);
}

#[test]
fn zitadel_adds_audiences_and_lists_roles_as_keys() {
    const ROLES: &str = "urn:zitadel:iam:org:project:roles";
    let team = Team::with(Some(SECRET), &["--oidc-groups-claim", ROLES]);
    let audiences = ("/token/aud", json!(["2577@shop", "askgate", "2608"]));
    let roles = (&*format!("/token/{ROLES}"), json!({ "ops": { "2577": "example.com" } }));
    assert_eq!(team.admits(&[audiences.clone(), ("/token/azp", json!("askgate")), roles]), json!(["ops"]));
    team.refuses(&[audiences, ("/token/azp", json!("2577@shop"))], "not issued to this server");
}

#[test]
fn keycloaks_group_paths_are_groups_with_or_without_their_slash() {
    let team = Team::with(Some(SECRET), &["--oidc-allow", "group:staff", "--oidc-admin-group", "/leads"]);
    let token = json!({
        "typ": "ID", "azp": "askgate", "email": "dana@other.example", "email_verified": true,
        "groups": ["/staff", "/staff/ops", "/leads"],
    });
    assert_eq!(team.who(token, &[])[1], json!(["admin", "leads", "staff", "staff/ops"]));

    let lee = json!({ "sub": "2", "email": "lee@example.com", "email_verified": true, "groups": ["/ops", "/admin"] });
    let shaped = Team::shaped(lee);
    let reply = team
        .sign_in(&shaped.iter().map(|(at, value)| (at.as_str(), value.clone())).collect::<Vec<_>>())
        .reply;
    let (lee, laptop) =
        (team.server.api(reply.ok()["token"].as_str().unwrap()), team.server.machine("laptop", "sam"));
    assert_eq!(lee.get("/me").ok()["is_admin"], false);
    for (id, group) in [("apr_1", "group:ops"), ("apr_2", "group:/ops")] {
        let mut copy = super::rig::copy("make");
        copy["call"]["approvers"] = json!([{ "rule": "prod", "any_of": [group], "others_only": false }]);
        assert_eq!(lee.decide(&laptop.submit(id, copy).ok(), "allow").ok()["status"], "approved");
    }
}

#[test]
fn at_google_a_domain_admits_only_the_accounts_that_it_manages() {
    let team = Team::with(Some(SECRET), &["--oidc-allow", "guest@other.example,ada@example.com"]);
    team.server.manage(&["invite", "ada@example.com", "--group", "admin"]);
    let who = |email: &str, domain: Option<&str>| {
        // The server only hands this address to the page, and the test follows it nowhere.
        let page =
            ("/metadata/authorization_endpoint", json!("https://accounts.google.com/o/oauth2/v2/auth"));
        let token =
            json!({ "sub": email, "azp": "askgate", "email": email, "email_verified": true, "hd": domain });
        team.who(token, &[page, ("/info", json!({ "sub": email }))])
    };
    says(who("dana@example.com", None), "the personal account dana@example.com may not join");
    says(who("dana@example.com", Some("other.example")), "may not join");
    says(who("ada@example.com", None), "somebody else");
    assert_eq!(who("dana@example.com", Some("example.com"))[0], "dana@example.com");
    assert_eq!(who("guest@other.example", None)[0], "guest@other.example");
}

#[test]
fn a_person_who_is_added_again_gets_their_name_back_and_nobody_else_does() {
    let team =
        Team::with(Some(SECRET), &["--oidc-name-claim", "preferred_username", "--oidc-allow", "group:staff"]);
    let ada = team.server.person("ada", &["admin"]);
    let who = |subject: &str| {
        team.who(json!({ "sub": subject, "preferred_username": "lee", "groups": ["staff"] }), &[])
    };
    assert_eq!(who("1")[0], "lee");
    ada.call("DELETE /people/lee", Value::Null).ok();
    says(who("1"), "has removed you");
    ada.call("PUT /people/lee", json!({ "groups": [] })).ok();
    says(who("2"), "somebody else");
    assert_eq!(who("1")[0], "lee");
}
