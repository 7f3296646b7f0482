mod downloads;
mod processes;
mod text_files;
