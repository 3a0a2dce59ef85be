//! OAuth, towards clients and towards servers.

/// The `[oauth]` table. Without it, people sign in with their byleave accounts and byleave issues
/// the tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthSettings {
    /// The organisation's OpenID Connect provider.
    pub provider: Option<ProviderSettings>,
    /// Private or loopback hosts from which a client's metadata document may be fetched.
    pub private_hosts: Vec<String>,
}

impl OAuthSettings {
    /// The provider, if it issues the clients' tokens in byleave's place.
    pub fn token_provider(&self) -> Option<&ProviderSettings> {
        let provider = self.provider.as_ref();
        provider.filter(|provider| provider.audience.is_some())
    }
}

/// The `[oauth.provider]` table.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    /// The provider's issuer, exactly as its tokens spell it.
    pub issuer: String,
    /// byleave's client id at the provider. With it, people can sign in there.
    pub client_id: Option<String>,
    /// The secret of that client, as `${secret:NAME}` or `${env:NAME}`.
    pub client_secret: Option<String>,
    /// The scopes that a sign-in asks for, beside `openid`.
    #[serde(default = "sign_in_scopes")]
    pub scopes: Vec<String>,
    /// With it, clients get their tokens from the provider, and byleave accepts JWTs for this
    /// audience.
    pub audience: Option<String>,
    /// Members of these groups get an account when they first come. Anyone else needs `byleave
    /// person add --oidc`.
    #[serde(default)]
    pub admit_groups: Vec<String>,
    /// The claim that names a new account. `email` counts only when `email_verified` is true.
    #[serde(default = "name_claim")]
    pub name_claim: String,
    /// The claim that lists a person's groups.
    #[serde(default = "groups_claim")]
    pub groups_claim: String,
}

/// The `oauth` table of a server. Without it, `byleave login` discovers everything and registers by
/// itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerOAuth {
    /// `authorization_code` signs each person in. `client_credentials` is one service account for
    /// everyone.
    pub grant: OAuthGrant,
    /// The only authorization server to use. It may be on a private address.
    pub issuer: Option<String>,
    /// A client id that was registered beforehand.
    pub client_id: Option<String>,
    /// The secret of that client, as `${secret:NAME}` or `${env:NAME}`.
    pub client_secret: Option<String>,
    /// In place of a secret, a PKCS #8 key in PEM form (P-256 or RSA), as `${secret:NAME}` or
    /// `${env:NAME}`.
    pub private_key: Option<String>,
    /// The HTTPS address of a client ID metadata document, for authorization servers that take one.
    pub client_metadata_url: Option<String>,
    /// The scopes to ask for, in place of those that the server suggests.
    pub scopes: Vec<String>,
}

/// How byleave gets a token for a server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OAuthGrant {
    /// Each person signs in to the server.
    #[default]
    AuthorizationCode,
    /// byleave signs in as one service account, for everyone.
    ClientCredentials,
}

fn sign_in_scopes() -> Vec<String> {
    vec!["email".into(), "profile".into()]
}

fn name_claim() -> String {
    "email".into()
}

fn groups_claim() -> String {
    "groups".into()
}
