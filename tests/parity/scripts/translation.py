"""Sentences of several lengths, in a script that was written with GPUs in mind."""

import torch
import torch.distributed as dist
import torch.onnx
from safetensors.torch import load_file, load_model, save_file, save_model
from torch import nn
from torch.functional import F
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(10, 8, padding_idx=0, max_norm=None, sparse=False)
        self.read = nn.LSTM(8, 4, batch_first=True, bidirectional=True)
        self.transformer = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)
        self.out = nn.Linear(8, 10)
        self.out.weight = self.embed.weight

    def forward(self, source, lengths, target):
        packed = pack_padded_sequence(self.embed(source), lengths, True, enforce_sorted=False)
        read, _ = pad_packed_sequence(self.read(packed)[0], batch_first=True)
        future = nn.Transformer.generate_square_subsequent_mask(target.size(1))
        masks = {"src_key_padding_mask": source == 0, "memory_key_padding_mask": source == 0}
        return self.out(self.transformer(read, self.embed(target), tgt_mask=future, **masks))


torch.manual_seed(0)
sentences = [torch.randint(2, 10, (length,)) for length in (3, 5, 2, 4)]
lengths = torch.tensor([len(each) for each in sentences])
source = pad_sequence(sentences, batch_first=True)
target = F.pad(pad_sequence([each.flip(0) for each in sentences], True), (1, 0), value=1)

half = torch.cuda.is_available()
model = (DistributedDataParallel if dist.is_initialized() else nn.DataParallel)(Translator())
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
scaler = torch.amp.GradScaler(enabled=half)
precision = torch.autocast("cpu", dtype=torch.bfloat16, enabled=half)
for _ in range(6):
    with precision:
        scores = model(source, lengths, target[:, :-1])
        loss = F.cross_entropy(scores.transpose(1, 2), target[:, 1:], ignore_index=0)
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    print(f"{loss.item():.3f}", scaler.get_scale(), scaler.is_enabled(), scaler.state_dict())

save_model(model.module, "model.safetensors")
again = Translator().eval()
load_model(again, "model.safetensors")
print(again(source, lengths, target).argmax(-1))
save_file({"lengths": lengths, "loss": loss}, "notes.safetensors")
print(sorted(load_file("notes.safetensors").items()))
