//! Turns a module's text into instructions, once.

use std::collections::{HashMap, HashSet};

use super::arithmetic::function;
use super::conversion::conversion;
use super::{
    CONSTANTS, Function, Instruction, Kernel, LOCALS, PARAMETERS, SPECIAL_REGISTERS, Slot, Space,
    Transfer,
};

/// A module's kernels, or the statement that is not understood.
pub fn parse(text: &str) -> Result<Vec<Kernel>, String> {
    let is_header = |line: &str| {
        let mut headers = [".version", ".target", ".address_size"].iter();
        headers.any(|header| line.trim_start().starts_with(header))
    };
    let lines = text.lines().filter(|line| !is_header(line));
    let lines = lines.map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    let text = lines.collect::<Vec<_>>().join(" ").replace('\t', " ");

    let (mut kernels, mut module, mut rest) = (Vec::new(), Builder::default(), text.trim());
    while !rest.is_empty() {
        let (head, tail) = rest.split_at(rest.find([';', '(']).ok_or(rest)?);
        rest = match head.split_once(".entry ") {
            Some((_, name)) => {
                let (parameters, tail) = tail[1..].split_once(')').ok_or(head)?;
                let (body, tail) = braced(tail).ok_or(head)?;
                kernels.push(module.entry(name.trim(), parameters, body)?);
                tail
            }
            None => module.variable(head).map(|()| &tail[1..]).ok_or(head)?,
        }
        .trim_start();
    }
    Ok(kernels)
}

/// What the first brace encloses, and what follows.
fn braced(text: &str) -> Option<(&str, &str)> {
    let (text, mut depth) = (text.split_once('{')?.1, 1);
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    let items = text
        .split(',')
        .map(|item| item.trim_matches([' ', '{', '}']));
    items.filter(|item| !item.is_empty())
}

fn number(text: &str) -> Option<u64> {
    if let Some(magnitude) = text.strip_prefix('-') {
        return number(magnitude).map(u64::wrapping_neg);
    }
    let text = text.trim_end_matches('U');
    match text.split_at_checked(2) {
        Some(("0x" | "0f" | "0F" | "0d" | "0D", digits)) => u64::from_str_radix(digits, 16).ok(),
        _ => text.parse().ok(),
    }
}

/// The bytes of a type such as `u32`.
fn width(kind: &str) -> Option<u8> {
    let bits = kind.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok();
    bits.filter(|bits| [8, 16, 32, 64].contains(bits))
        .map(|bits: u8| bits / 8)
}

/// A declaration such as `.local .align 8 .b8 name[24]`.
struct Variable<'a> {
    name: &'a str,
    alignment: usize,
    width: usize,
    bytes: usize,
}

impl<'a> Variable<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (last, words) = words.split_last()?;
        let (name, count) = last.split_once('[').unwrap_or((last, "1]"));
        let kind = words.iter().position(|word| width(&word[1..]).is_some())?;
        let width = usize::from(width(&words[kind][1..])?);
        // After the type, `.align` would be that of what a pointer points to.
        let alignment = match words[..kind] {
            [.., ".align", bytes] => bytes.parse().ok()?,
            _ => width,
        };
        let bytes = width * count.strip_suffix(']')?.parse::<usize>().ok()?;
        Some(Self {
            name,
            alignment,
            width,
            bytes,
        })
    }
}

#[derive(Default)]
struct Builder<'a> {
    kernel: Kernel,
    symbols: HashMap<&'a str, u64>,
    slots: HashMap<String, Slot>,
    /// The registers that were declared, without their numbers.
    registers: Vec<&'a str>,
    /// The registers that have been given the result of a float instruction, or a copy of one.
    floats: HashSet<Slot>,
    labels: HashMap<&'a str, usize>,
    tables: HashMap<&'a str, &'a str>,
    /// Each branch, and the label that it goes to.
    branches: Vec<(usize, &'a str)>,
}

impl<'a> Builder<'a> {
    fn variable(&mut self, text: &'a str) -> Option<()> {
        let (declaration, values) = text.split_once('=').unwrap_or((text, ""));
        declaration.split(' ').find(|word| *word == ".global")?;
        let (variable, constants) = (Variable::parse(declaration)?, &mut self.kernel.constants);
        let start = constants.len().next_multiple_of(variable.alignment);
        constants.resize(start, 0);
        for value in list(values) {
            constants.extend(&number(value)?.to_le_bytes()[..variable.width]);
        }
        constants.resize(start + variable.bytes, 0);
        self.symbols.insert(variable.name, CONSTANTS + start as u64);
        Some(())
    }

    fn entry(&self, name: &str, parameters: &'a str, body: &'a str) -> Result<Kernel, String> {
        let mut entry = Self::default();
        entry.kernel.name = name.to_owned();
        entry.kernel.constants.clone_from(&self.kernel.constants);
        entry.symbols.clone_from(&self.symbols);
        for register in SPECIAL_REGISTERS {
            for axis in ["x", "y", "z"] {
                entry.slot(&format!("{register}.{axis}"), 0);
            }
        }
        let mut end = 0usize;
        for parameter in list(parameters) {
            let variable = Variable::parse(parameter).ok_or(parameter)?;
            let start = end.next_multiple_of(variable.alignment);
            entry
                .symbols
                .insert(variable.name, PARAMETERS + start as u64);
            entry.kernel.parameters.push((start, variable.bytes));
            end = start + variable.bytes;
        }
        for statement in body.split(';') {
            let refusal = || format!("{} in {name}", statement.trim());
            entry.statement(statement).ok_or_else(refusal)?;
        }
        entry.kernel.code.push(Instruction::Return);
        for (branch, label) in entry.branches {
            if let Instruction::Branch(.., target) = &mut entry.kernel.code[branch] {
                *target = *entry.labels.get(label).ok_or(label)?;
            }
        }
        Ok(entry.kernel)
    }

    fn slot(&mut self, name: &str, value: u64) -> Option<Slot> {
        if !self.slots.contains_key(name) {
            let next = self.kernel.slots.len().try_into().ok()?;
            self.slots.insert(name.to_owned(), next);
            self.kernel.slots.push(value);
        }
        Some(self.slots[name])
    }

    fn constant(&mut self, value: u64) -> Option<Slot> {
        self.slot(&value.to_string(), value)
    }

    fn operand(&mut self, text: &str) -> Option<Slot> {
        if let Some(value) = number(text).or_else(|| self.symbols.get(text).copied()) {
            return self.constant(value);
        }
        let stem = text.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_declared = |name| self.registers.contains(&name);
        if text == "_" || is_declared(text) || is_declared(stem) {
            return self.slot(text, 0xcdcd_cdcd_cdcd_cdcd);
        }
        self.slots.get(text).copied()
    }

    /// At most four, padded.
    fn operands(&mut self, text: &str) -> Option<([Slot; 4], u8)> {
        let (mut slots, mut count) = ([0; 4], 0);
        for operand in list(text) {
            *slots.get_mut(usize::from(count))? = self.operand(operand)?;
            count += 1;
        }
        Some((slots, count))
    }

    fn push(&mut self, instruction: Instruction) {
        self.kernel.code.push(instruction);
    }

    fn branch(&mut self, predicate: &str, when: bool, label: &'a str) -> Option<()> {
        let predicate = self.operand(predicate)?;
        self.branches.push((self.kernel.code.len(), label));
        self.push(Instruction::Branch(predicate, when, 0));
        Some(())
    }

    fn statement(&mut self, text: &'a str) -> Option<()> {
        // Scopes are ignored, as what they declare is written before it is read.
        let text = text.trim_start_matches([' ', '{', '}']).trim_end();
        let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
        let rest = rest.trim_start();
        if let Some(label) = first.strip_suffix(':') {
            if let Some(targets) = rest.strip_prefix(".branchtargets") {
                self.tables.insert(label, targets);
                return Some(());
            }
            self.labels.insert(label, self.kernel.code.len());
            return self.statement(rest);
        }
        if let Some(guard) = first.strip_prefix('@') {
            let (predicate, when) = (guard.trim_start_matches('!'), !guard.starts_with('!'));
            if let Some(("bra" | "bra.uni", label)) = rest.split_once(' ') {
                return self.branch(predicate, when, label.trim());
            }
            let (predicate, skip) = (self.operand(predicate)?, self.kernel.code.len());
            self.push(Instruction::Trap);
            self.statement(rest)?;
            self.kernel.code[skip] = Instruction::Branch(predicate, !when, self.kernel.code.len());
            return Some(());
        }
        match first {
            "" | ".pragma" => {}
            ".reg" => {
                let names = list(rest.split_once(' ')?.1);
                self.registers
                    .extend(names.filter_map(|name| name.split('<').next()));
            }
            ".local" => {
                let variable = Variable::parse(text)?;
                let start = self.kernel.local_bytes.next_multiple_of(variable.alignment);
                self.symbols.insert(variable.name, LOCALS + start as u64);
                self.kernel.local_bytes = start + variable.bytes;
            }
            "ret" | "exit" => self.push(Instruction::Return),
            "trap" => self.push(Instruction::Trap),
            "bra" | "bra.uni" => self.branch("1", true, rest)?,
            "brx.idx" | "brx.idx.uni" => {
                let (index, table) = rest.split_once(',')?;
                let (index, labels) = (self.operand(index)?, *self.tables.get(table.trim())?);
                self.push(Instruction::Switch(index, list(labels).count() as u32));
                list(labels).try_for_each(|label| self.branch("1", true, label))?;
            }
            _ if first.starts_with("ld.") || first.starts_with("st.") => {
                self.transfer(first, rest)?
            }
            _ if first.starts_with("mov.b") && rest.contains('{') => self.vector(first, rest)?,
            _ => self.compute(first, rest)?,
        }
        Some(())
    }

    fn compute(&mut self, opcode: &str, operands: &str) -> Option<()> {
        let (result, sources) = operands.split_once(',')?;
        let result = self.operand(result.trim())?;
        if opcode.starts_with("mov.") && sources.trim() == "%globaltimer" {
            self.push(Instruction::ReadTimer(result));
            return Some(());
        }
        let (mut sources, _) = self.operands(sources)?;
        let function = match opcode.strip_prefix("cvt.") {
            Some(name) => {
                let (function, description) = conversion(name)?;
                sources[1] = self.constant(description)?;
                function
            }
            None => function(opcode)?,
        };
        let is_float = match opcode.split('.').collect::<Vec<_>>()[..] {
            ["cvt", .., to, _] => to.starts_with('f'),
            ["mov" | "selp", "b32" | "b64"] => sources.iter().any(|at| self.floats.contains(at)),
            _ => opcode.ends_with(".f32") || opcode.ends_with(".f64"),
        };
        if is_float && !opcode.starts_with("setp") {
            self.floats.insert(result);
        }
        self.push(Instruction::Compute(function, result, sources));
        Some(())
    }

    /// A `mov` that packs a register from its parts, or unpacks it.
    fn vector(&mut self, opcode: &str, operands: &str) -> Option<()> {
        let unpacks = operands.starts_with('{');
        let (parts, whole) = match unpacks {
            true => operands.rsplit_once(',')?,
            false => operands
                .split_once(',')
                .map(|(whole, parts)| (parts, whole))?,
        };
        let ((parts, count), whole) = (self.operands(parts)?, self.operand(whole.trim())?);
        let bits = u64::from(8 * width(&opcode[4..])? / count);
        let (len, insert): (_, Function) = (self.constant(bits)?, function("bfi.b64")?);
        for (index, part) in (0..count.into()).zip(parts) {
            let at = self.constant(index * bits)?;
            self.push(match unpacks {
                true => Instruction::Compute(function("shr.u64")?, part, [whole, at, 0, 0]),
                false => Instruction::Compute(insert, whole, [part, whole, at, len]),
            });
        }
        Some(())
    }

    fn transfer(&mut self, opcode: &str, operands: &str) -> Option<()> {
        let (opcode, kind) = opcode.rsplit_once('.')?;
        let (mut space, mut wanted) = (Space::Generic, 1);
        for modifier in opcode.split('.').skip(1) {
            match modifier {
                "global" => space = Space::Global,
                "param" => space = Space::Parameter,
                "local" => space = Space::Local,
                "v2" => wanted = 2,
                "v4" => wanted = 4,
                "nc" | "volatile" => {}
                _ => return None,
            }
        }
        let (before, rest) = operands.split_once('[')?;
        let (address, after) = rest.split_once(']')?;
        let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
        let is_load = opcode.starts_with("ld");
        let values = self.operands(if is_load { before } else { after });
        let (values, count) = values.filter(|(_, count)| *count == wanted)?;
        // By the ISA, this stores the low bits. NVIDIA's assembler may convert the value instead.
        if !is_load && width(kind)? < 4 && values.iter().any(|at| self.floats.contains(at)) {
            return None;
        }
        let transfer = Transfer {
            space,
            base: self.operand(base.trim())?,
            offset: (number(offset.trim())? as i64).try_into().ok()?,
            width: width(kind)?,
            is_signed: kind.starts_with('s'),
            count,
            values,
        };
        self.push(match is_load {
            true => Instruction::Load(transfer),
            false => Instruction::Store(transfer),
        });
        Some(())
    }
}
