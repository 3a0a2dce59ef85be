//! The reasons for which a line may do more than its analysis says.

use std::path::PathBuf;

use crate::kinds::Message;

/// Why a part of a shell line cannot be analysed.
///
/// Every field holds text from the line. [`Unanalysable::message`] keeps that text apart from
/// byleave's own words, so that the log can leave it out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unanalysable {
    // Limits.
    TooLong,
    TooDeep,
    TooMuchWork,
    TooManyFolders,
    TooManyBraceExpansions,
    TooManyFilesToCopy,

    // Syntax that is broken or is not supported.
    UnsupportedSyntax,
    UnclosedQuote,
    UnclosedSubstitution,
    IncompleteRedirection,
    UnusualDelimiter,

    // Syntax that shells read in different ways.
    SubstitutionSpansHereDocument,
    AmbiguousEndOfHereDocument,
    WordAfterJointRedirection,
    EscapedQuoteInBackquotes,
    EscapedQuoteInAnsiString,
    LocaleString,
    AmbiguousDollar,

    // Syntax that evaluates text as code, or changes what other words mean.
    Arithmetic,
    ComplexParameterExpansion,
    RedirectionSetsVariable,
    FunctionDefinition,
    BracketsInCommandName,
    EqualsInCommandName,
    SensitiveVariable {
        name: String,
    },
    EvaluatingBuiltin {
        program: String,
    },

    // What is known only when the line runs.
    DynamicCommand {
        word: String,
    },
    DynamicArgument {
        word: String,
        program: String,
    },
    DynamicFile {
        word: String,
    },
    DynamicEffect {
        program: String,
    },
    DynamicFolder,
    DynamicShellInput,
    DynamicFind,
    FindRunsInEachFolder,
    LoopChangesFolder,
    OddListedName,
    UnpredictableWildcard,
    WildcardMatchesInvalidName,
    WildcardOrderMatters {
        program: String,
    },

    // Programs that reach further than their arguments say.
    OpaqueWrapper {
        program: String,
    },
    OpaqueOption {
        program: String,
        option: String,
    },
    OpaqueScript {
        program: String,
    },
    UnseenPatch,
    UnseenArchive,
    GitSetting,
    GitRunsProgram,

    // Files.
    FileOnOtherDescriptor,
    NetworkRedirection,
    PathThroughNewLink {
        path: PathBuf,
    },
    Race,
    /// A path that the line names could not be examined.
    Path(Message),
}

impl Unanalysable {
    /// The reason, as a clause that can follow "cannot tell what `command` does:".
    pub fn message(&self) -> Message {
        match self {
            Self::TooLong => "the line is too long to follow".into(),
            Self::TooDeep => "the line is nested too deeply to follow".into(),
            Self::TooMuchWork => "the line runs or names too much to follow".into(),
            Self::TooManyFolders => "the line changes folder in too many ways to follow".into(),
            Self::TooManyBraceExpansions => "braces expand to too much to follow".into(),
            Self::TooManyFilesToCopy => {
                "a folder holds too much to follow where it all goes".into()
            }

            Self::UnsupportedSyntax => {
                "the line is not shell syntax that byleave can follow".into()
            }
            Self::UnclosedQuote => "a quote is never closed".into(),
            Self::UnclosedSubstitution => "a substitution or here-document is never closed".into(),
            Self::IncompleteRedirection => {
                "a redirection is incomplete, or shells differ on it".into()
            }
            Self::UnusualDelimiter => "a here-document has an unusual delimiter".into(),

            Self::SubstitutionSpansHereDocument => {
                "a substitution spans the start of a here-document".into()
            }
            Self::AmbiguousEndOfHereDocument => {
                "shells differ on where a here-document ends".into()
            }
            Self::WordAfterJointRedirection => "shells differ on words after `&>`".into(),
            Self::EscapedQuoteInBackquotes => {
                "shells differ on an escaped quote inside backquotes".into()
            }
            Self::EscapedQuoteInAnsiString => {
                "a POSIX shell ends `$'…'` at an escaped quote".into()
            }
            Self::LocaleString => "shells differ on `$\"…\"`".into(),
            Self::AmbiguousDollar => "shells differ on what follows a `$`".into(),

            Self::Arithmetic => "arithmetic can run commands held in variables".into(),
            Self::ComplexParameterExpansion => {
                "a `${…}` does more than give a variable's value".into()
            }
            Self::RedirectionSetsVariable => "a redirection sets a variable".into(),
            Self::FunctionDefinition => {
                "the line defines a function, which can stand in for any command".into()
            }
            Self::BracketsInCommandName => "a command's name holds brackets".into(),
            Self::EqualsInCommandName => "a command's name holds `=`".into(),
            Self::SensitiveVariable { name } => Message::from("the variable ")
                .quote(name)
                .say(" can change what runs"),
            Self::EvaluatingBuiltin { program } => Message::new()
                .quote(program)
                .say(" can change or evaluate other parts of the line"),

            Self::DynamicCommand { word } => Message::from("which command ")
                .quote(word)
                .say(" starts is known only when the line runs"),
            Self::DynamicArgument { word, program } => Message::from("what ")
                .quote(word)
                .say(" gives ")
                .quote(program)
                .say(" is known only when the line runs"),
            Self::DynamicFile { word } => Message::from("the file ")
                .quote(word)
                .say(" is known only when the line runs"),
            Self::DynamicEffect { program } => Message::from("whether ")
                .quote(program)
                .say(" deletes, publishes or sends is known only when the line runs"),
            Self::DynamicFolder => {
                "which folder the line moves to is known only when it runs".into()
            }
            Self::DynamicShellInput => {
                "what a shell is given to run is known only when the line runs".into()
            }
            Self::DynamicFind => {
                "where `find` looks and what it does is known only when the line runs".into()
            }
            Self::FindRunsInEachFolder => {
                "`find -execdir` runs in folders that are known only when the line runs".into()
            }
            Self::LoopChangesFolder => "a loop changes folder".into(),
            Self::OddListedName => Message::from("a listed file may have a name that would be ")
                .say("cut up or taken for an option; use `find … -exec … {} +`"),
            Self::UnpredictableWildcard => {
                "what a wildcard matches cannot be told in advance".into()
            }
            Self::WildcardMatchesInvalidName => "a wildcard matches a name that is not text".into(),
            Self::WildcardOrderMatters { program } => Message::from("what ")
                .quote(program)
                .say(" does depends on the order of a wildcard's names"),

            Self::OpaqueWrapper { program } => Message::from("what ")
                .quote(program)
                .say(" runs cannot be told from these arguments"),
            Self::OpaqueOption { program, option } => Message::new()
                .quote(&format!("{program} {option}"))
                .say(" can run programs or open files that the line does not name"),
            Self::OpaqueScript { program } => Message::from("a script for ")
                .quote(program)
                .say(" may run commands or open files"),
            Self::UnseenPatch => Message::from("which files a patch changes is known only when ")
                .say("the line runs; save the patch first, and apply it in a line of its own"),
            Self::UnseenArchive => Message::from("an archive may hold files that run as code; ")
                .say("extract it into a folder of its own"),
            Self::GitSetting => "git's settings can name commands to run".into(),
            Self::GitRunsProgram => "an option of `git` runs another program".into(),

            Self::FileOnOtherDescriptor => "a file is passed on under another descriptor".into(),
            Self::NetworkRedirection => {
                "bash opens a network connection for `/dev/tcp` and `/dev/udp`".into()
            }
            Self::PathThroughNewLink { path } => Message::new()
                .quote_path(path)
                .say(" may lead through a link that the line itself makes"),
            Self::Race => Message::from("the line may make a link or a file that changes ")
                .say("what its other parts mean while they run"),
            Self::Path(message) => message.clone(),
        }
    }
}

impl From<Unanalysable> for Message {
    fn from(reason: Unanalysable) -> Self {
        reason.message()
    }
}
