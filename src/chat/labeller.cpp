#include "chat/labeller.h"

#include <algorithm>

namespace tessera::chat {

using jinja::Span;

void Labeller::label(const Transcript& transcript, const Conversation& conversation,
                     std::vector<Range>& trained) {
  if (template_.has_generation_tags()) return follow_tags(transcript, conversation, trained);
  if (!template_.obstacle().empty()) cannot_tell(template_.obstacle());
  follow_turns(transcript, conversation, trained);
}

void Labeller::cannot_tell(std::string_view why) const {
  throw UnusableTemplate(
      escaped(fmt::format("{}: the template's turns cannot be told apart, since {}; give {} a copy with "
                          "generation tags, or give {}",
                          template_.place(), why, setting("chat_template"), setting("train_on", "all"))));
}

void Labeller::follow_tags(const Transcript& transcript, const Conversation& conversation,
                           std::vector<Range>& trained) const {
  const bool trains_all = std::ranges::all_of(conversation.messages, [](Conversation::Message message) {
    return message.is_trained || message.role != Role::assistant;
  });
  for (const Span& block : transcript.generations()) {
    if (!trains_all) {
      const auto turn = std::ranges::upper_bound(transcript.turns(), block.begin, {}, &Turn::end);
      const std::span<const Span> copies = transcript.copies_in(block.begin, block.end);
      const bool is_in_turn = turn != transcript.turns().end() && turn->begin <= block.begin;
      if (!is_in_turn && copies.empty()) cannot_tell("a generation block belongs to no message");
      const bool is_trained = conversation.of(is_in_turn ? turn->origin : copies[0].origin).is_trained;
      for (const Span& copy : copies) {
        const Conversation::Message message = conversation.of(copy.origin);
        if (message.role == Role::assistant && message.is_trained != is_trained)
          cannot_tell("it joins replies");
      }
      if (!is_trained) continue;
    }
    append(trained, {block.begin, block.end});
  }
}

void Labeller::follow_turns(const Transcript& transcript, const Conversation& conversation,
                            std::vector<Range>& trained) {
  const Prompts& usual = usual_prompts(conversation);
  is_in_its_turn_.assign(kFirstMessage + conversation.messages.size(), false);
  for (const Turn& turn : transcript.turns()) {
    if (!conversation.of(turn.origin).is_trained) continue;
    const Range reply = reply_in(transcript, turn, prompt_for(turn, transcript, conversation, usual),
                                 template_.closing(), template_.special());
    append(trained, reply);
    for (const Span& copy : transcript.copies_in(turn.begin, turn.end)) {
      is_in_its_turn_[copy.origin] = true;
      if (copy.end > reply.begin && copy.origin != kOutsideMessages &&
          !conversation.of(copy.origin).is_trained)
        cannot_tell("it writes another message inside a reply");
    }
  }
  // A reply may be quoted elsewhere, as a tool's name is in its answer, but it must also be in a turn.
  for (const Span& copy : transcript.copies()) {
    if (conversation.of(copy.origin).is_trained && !is_in_its_turn_[copy.origin])
      cannot_tell("it writes a reply outside its turn");
  }
}

const Prompt& Labeller::prompt_for(const Turn& turn, const Transcript& transcript,
                                   const Conversation& conversation, const Prompts& usual) {
  const std::size_t index = turn.origin - kFirstMessage;
  const jinja::Origin written_before =
      &turn == transcript.turns().data() ? jinja::kTemplate : (&turn)[-1].origin;
  const Role before = conversation.of(written_before).role == Role::tool ? Role::tool
                      : index == 0                                       ? Role::other
                                   : conversation.messages[index - 1].role;
  const std::optional<Prompt>& known = usual[before == Role::tool];
  if (known && (before == Role::user || before == Role::tool) && !template_.prompt_depends_on_text())
    return *known;
  // This renders the conversation again up to here, so it is kept for the rare cases.
  own_prompt_ = index == 0 ? std::nullopt : template_.prompt_of(turn, transcript, conversation, spare_);
  if (own_prompt_) return *own_prompt_;
  if (known) return *known;
  if (!usual[0]) cannot_tell("its generation prompt does not fit its turns");
  return *usual[0];
}

const Labeller::Prompts& Labeller::usual_prompts(const Conversation& conversation) {
  constexpr std::size_t kMaxKept = 64;
  auto& kept = usual_prompts_[conversation.tools.is_given()];
  if (const auto found = kept.find(conversation.variables_json); found != kept.end()) return found->second;
  if (kept.size() == kMaxKept) kept.clear();
  Prompts prompts = {template_.usual_prompt(Role::user, conversation),
                     template_.usual_prompt(Role::tool, conversation)};
  return kept.emplace(conversation.variables_json, std::move(prompts)).first->second;
}

}  // namespace tessera::chat
