mod downloads;
mod numbers;
mod processes;
mod text_files;
