// What to tell a user whose records are a benchmark's questions, but not in the form that is scored.
#pragma once

#include "records/documents.h"

namespace tessera::eval {

// What datasets of questions call their fields.
constexpr const char* kQuestionFields[] = {"context", "continuation", "choices", "question", "options",
                                           "endings", "answer",       "gold",    "sol1",     "answerKey"};

// Naming a question's field would score the prompts as documents, so such a record gets other advice. One
// that is known to need converting, or that could be read in two ways, is an error.
void advise_on_questions(Document& record);

}  // namespace tessera::eval
