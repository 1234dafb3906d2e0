//! Running a sentence-embedding model in the ONNX format, in this process.

use std::error::Error as StdError;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use rten::{RunOptions, ThreadPool, Value};
use sha2::{Digest, Sha256};
use tokenizers::{Tokenizer, TruncationParams};

use crate::model::content::Sha256Sum;
use crate::model::error::{Error, IoContext, Result};
use crate::sys::parallel;

pub(crate) const TOKENIZER_FILE: &str = "tokenizer.json";
/// Where a model's folder may have its weights, with the preferred place first.
pub(crate) const WEIGHTS_FILES: [&str; 3] = ["onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"];

/// Only the start of a text is embedded. It says what the text is about, and time grows with the tokens.
const MAX_TOKENS: usize = 128;
const MAX_TEXT_BYTES: usize = 2000;

type Failure = Box<dyn StdError + Send + Sync>;

pub(super) struct Model {
    folder: PathBuf,
    pub(super) sha256: Sha256Sum,
    tokenizer: Tokenizer,
    network: rten::Model,
    /// The threads are our own, so that a host's pool is neither started nor used.
    threads: Arc<ThreadPool>,
}

impl Model {
    pub(super) fn load(folder: &Path) -> Result<Self> {
        let files = WEIGHTS_FILES.map(|file| folder.join(file));
        let Some(file) = files.iter().find(|file| file.is_file()) else {
            return Err(unusable(folder, format!("it has none of {}", WEIGHTS_FILES.join(", "))));
        };
        let read = |file: &Path| fs::read(file).on("read", file);
        let weights = read(file)?;
        let tokenizer = read(&folder.join(TOKENIZER_FILE))?;
        Ok(Self {
            folder: folder.to_owned(),
            sha256: Sha256::new().chain_update(&weights).chain_update(&tokenizer).finalize().into(),
            tokenizer: tokenizer_from(&tokenizer)
                .map_err(|error| unusable(folder, format!("{TOKENIZER_FILE}: {error}")))?,
            network: rten::Model::load(weights).map_err(|error| unusable(folder, error))?,
            threads: Arc::new(ThreadPool::with_num_threads(parallel::cores())),
        })
    }

    /// A vector for each of `texts`. Each text is run alone, so that its vector does not depend on the others.
    pub(super) fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<i8>>> {
        let vectors =
            self.threads.run(|| texts.par_iter().map(|text| self.vector_of(text)).collect::<Result<_, _>>());
        vectors.map_err(|error| unusable(&self.folder, error))
    }

    /// The mean of the model's output for each token, scaled so that its largest component fills a byte.
    fn vector_of(&self, text: &str) -> Result<Vec<i8>, Failure> {
        let encoded = self.tokenizer.encode_fast(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)], true)?;
        let mut inputs = Vec::new();
        for (name, values) in [
            ("input_ids", encoded.get_ids()),
            ("attention_mask", encoded.get_attention_mask()),
            ("token_type_ids", encoded.get_type_ids()),
        ] {
            if let Some(input) = self.network.find_node(name) {
                let values = Vec::from_iter(values.iter().map(|value| value.cast_signed()));
                inputs.push((input, Value::from_shape([1, values.len()], values)?.into()));
            }
        }
        let &output = self.network.output_ids().first().ok_or("it has no output")?;
        let options = RunOptions::default().with_thread_pool(Some(self.threads.clone()));
        let [output] = self.network.run_n(inputs, [output], Some(options))?;
        let ([_, _, dimensions], of_each_token) = output.into_shape_vec::<f32, 3>()?;

        let mut sums = vec![0.0; dimensions];
        for of_token in of_each_token.chunks(dimensions.max(1)) {
            sums.iter_mut().zip(of_token).for_each(|(sum, value)| *sum += value);
        }
        let largest = sums.iter().fold(f32::MIN_POSITIVE, |largest, sum: &f32| largest.max(sum.abs()));
        Ok(sums.iter().map(|sum| (sum / largest * f32::from(i8::MAX)).round() as i8).collect())
    }
}

fn tokenizer_from(json: &[u8]) -> Result<Tokenizer, Failure> {
    let mut tokenizer = Tokenizer::from_bytes(json)?;
    tokenizer.with_padding(None);
    tokenizer
        .with_truncation(Some(TruncationParams { max_length: MAX_TOKENS, ..TruncationParams::default() }))?;
    Ok(tokenizer)
}

fn unusable(folder: &Path, reason: impl ToString) -> Error {
    Error::EmbeddingModel { folder: folder.to_owned(), reason: reason.to_string() }
}
